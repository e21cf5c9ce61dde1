// Follows the pointers that a kernel loads from memory. Such a pointer is looked up in the table of all buffers as it
// is loaded. The number of its entry then goes with it, in a register of its own, through each move and each sum. So an
// access is held against the buffer that the pointer was in before the kernel added an index.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "ptx/dependence.h"
#include "ptx/provenance.h"

namespace launchcheck::ptx {

// How one result of an instruction gets its entry.
struct EntryStep {
    std::uint32_t result = 0;   // The register.
    std::uint32_t element = 0;  // Which of the instruction's results that is.
    bool looks_up = false;
    // The registers whose entry it takes: one, or the two of a selp. With none, its buffer is not known.
    std::vector<std::optional<std::uint32_t>> sources;
};

struct EntryFlow {
    std::set<std::uint32_t> registers;              // That have an entry.
    std::multimap<std::uint32_t, EntryStep> steps;  // By instruction.
};

class LoadedPointers {
public:
    LoadedPointers(const Program& program, const Provenances& provenances);

    // Gives the register an entry. False if no lookup would ever reach it.
    bool follow(Operand pointer);

    EntryFlow take_flow() { return std::move(flow_); }

private:
    bool can_look_up(const Instruction& load) const;
    std::vector<Operand> pointers_in(const Instruction& instruction) const;
    bool may_have_entry(Operand operand) const { return operand.is_register() && may_have_entry_[operand.index]; }
    void find_candidates();

    const Program& program_;
    const Provenances& provenances_;
    const Writers writers_{program_};
    const bool has_locals_;
    std::vector<bool> may_have_entry_;  // By register. Empty until a pointer is followed.
    std::size_t lookups_ = 0;
    EntryFlow flow_;
};

}  // namespace launchcheck::ptx
