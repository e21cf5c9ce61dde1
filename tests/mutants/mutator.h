// Seeded changes to a function's valid PTX. Most leave it valid enough to get past the parser, as the code of a real
// mistake does.

#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace launchcheck::testing {

class Mutator {
public:
    // The statements, opcodes and modifiers of all functions that it is shown may turn up in any mutant.
    void learn(std::string_view function);

    std::string mutant_of(std::string_view function, std::mt19937_64& random) const;

private:
    std::vector<std::string_view> statements_;
    std::vector<std::string_view> opcodes_;
    std::vector<std::string_view> modifiers_;
};

}  // namespace launchcheck::testing
