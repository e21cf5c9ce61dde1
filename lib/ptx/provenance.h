// Which arguments and variables each address of a kernel derives from, and what a dry run cannot be sure of.

#pragma once

#include <compare>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "model/facts.h"
#include "ptx/program.h"

namespace launchcheck::ptx {

// A variable's address, or eight bytes of the arguments. PTX does not say which of those are pointers, but a launch
// does.
struct Root {
    std::uint32_t variable = 0;  // 0 for the arguments.
    std::uint32_t offset = 0;    // Among them.

    auto operator<=>(const Root&) const = default;
};

using Roots = std::set<Root>;

// What a value may be made of, on any way through the kernel.
struct Provenance {
    Roots roots;           // Each may be a term of the value's sum.
    std::set<Roots> ways;  // The value always has all terms of one of these. No way is part of another.
    Roots subtracted;      // Both sides of the differences that the value depends on.
    std::set<std::pair<Root, std::uint64_t>> scaled;  // Terms that are multiples of an argument times a constant.

    bool adds_unknown = false;  // 64 bits from memory, which may be a pointer or the distance between two.
    bool subtracts_unknown = false;
    bool goes_back = false;  // May lie before its pointer by design, as with a reverse iterator.
    bool varies = false;     // Has other terms than roots and constants.
    bool is_data = false;    // Depends on something in memory.
    bool is_unsure = false;  // Is data, is not calculated by a dry run, or was chosen by an unsure value.
    bool is_indexed =
        false;  // Depends on an argument, on memory, or on a register with several writers, as a counter is.
    bool is_workspace = false;  // Depends on where CUDA keeps the state of a grid's barrier.
};

// In instructions. A program waits for this work on its kernel, and did not ask for it.
inline constexpr std::size_t longest_for_provenance = 20000;

// For the program of a Listing. A register has all that any instruction writes to it, and a function's parameter all
// that any call passes.
class Provenances {
public:
    Provenances(const Program& program, Language launcher);

    Provenance of(Operand operand) const;

    // For a base and an offset.
    Provenance of_address(Operand base, Operand offset) const;

    // Whether an unsure value decides if the instruction runs: through its guard, a branch, a loop's end, an early
    // exit, or a call under one of these.
    bool is_unsure_to_run(const Instruction& instruction) const;

private:
    std::vector<Provenance> values_;     // By register, and then for the places in which calls pass them.
    std::vector<bool> is_under_unsure_;  // By instruction. Its own guard does not count.
    const Program& program_;
};

}  // namespace launchcheck::ptx
