// Which accesses of a kernel are checked, and against what.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "instrument/table.h"
#include "model/arguments.h"
#include "model/coverage.h"
#include "ptx/parser.h"

namespace launchcheck::ptx {

// What an address may derive from: a variable, or else eight bytes of an argument.
struct Origin {
    std::optional<Variable> variable;
    Arguments::Word word;
    std::uint32_t offset = 0;  // The word's, among all arguments.
};

// A buffer that an access may lie in. Only a launch tells which of its origins are pointers.
struct Range {
    std::vector<std::uint32_t> terms;  // The address is their sum, and an offset.
    std::vector<std::uint32_t> subtracted;
    std::vector<std::pair<std::uint32_t, std::uint64_t>> scaled;  // The offset may be one of these times its factor.
    std::uint32_t bytes = 0;                                      // That must lie in the buffer.
    bool goes_back = false;
    bool subtracts_from_data = false;
    bool has_others = false;  // The access may lie in another range instead.

    auto operator<=>(const Range&) const = default;
};

// An access is good if it lies in one of the ranges, or else in the shared variable.
struct AccessCheck {
    std::vector<std::uint32_t> ranges;
    std::optional<std::uint32_t> shared;  // An origin.
    std::uint32_t shared_bytes = 0;
    bool is_generic = false;         // Its address is. Only said of a shared variable.
    bool allows_non_global = false;  // Its pointer may also be one to shared or local memory.

    auto operator<=>(const AccessCheck&) const = default;
};

struct CheckedAccess {
    std::uint32_t check = 0;
    std::uint32_t location = 0;       // In the program's list.
    std::uint32_t first_operand = 0;  // Finds its instruction in a program that was laid out anew.
    std::int64_t offset = 0;          // From its base.
    std::uint32_t bytes = 0;          // Its address must be a multiple of these.
    std::uint32_t needed = 0;         // Those that must lie in the buffer.
    std::uint32_t element = 0;        // The bytes of one, if it is a vector.
    bool writes = false;
    bool is_from_data = false;
};

struct UncheckedAccess {
    Reason cause{};
    std::uint32_t location = 0;
    std::string instruction;
};

struct Plan {
    std::vector<Origin> origins;
    std::vector<std::uint32_t> variables;  // The origins that lie in the kernel's own module.
    std::vector<Range> ranges;
    std::vector<AccessCheck> checks;
    std::map<std::uint32_t, CheckedAccess> accesses;  // By instruction.
    std::optional<UncheckedAccess> unchecked;         // The first that may be to global memory.
    bool has_unchecked_store = false;

    // In the table, in words.
    static std::size_t place_of_variable(std::size_t index) { return sizeof(TableHead) / 8 + index; }
    std::size_t place_of_range(std::size_t index) const {
        return place_of_variable(variables.size()) + index * sizeof(Bounds) / 8;
    }
    std::size_t table_words() const { return place_of_range(ranges.size()); }
};

// The operand of a cp.async that says how many bytes it reads, or that it reads none. It may have none.
Operand copied_size(const Program& program, const Instruction& copy);

// Throws InputError, whose text says why the kernel can have no instrumented copy.
Plan plan_checks(const Listing& listing);

}  // namespace launchcheck::ptx
