#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace launchcheck::ptx {

// The text of one instruction, in its parts. Asking for a part that it lacks throws InputError.
struct StatementText {
    explicit StatementText(std::string_view statement);

    // A name in the first operand, which may be a vector.
    std::string_view result(std::size_t index = 0) const;

    // The first operand in square brackets, or a later one. Its second token is its base.
    std::vector<std::string_view>& address(std::size_t skipped = 0);

    std::string operand(std::size_t index) const;

    // Without its guard, and with it.
    std::string action() const;
    std::string whole() const { return guard.empty() ? action() : "@" + guard + " " + action(); }

    std::string guard;  // "%p1" or "!%p1". Empty if there is none.
    std::string opcode;
    std::vector<std::vector<std::string_view>> operands;  // The tokens of each.
};

// "!%p1" for "%p1", and the reverse.
std::string opposite(std::string_view predicate);

}  // namespace launchcheck::ptx
