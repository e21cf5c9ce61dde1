#pragma once

#include <cstdint>
#include <optional>

#include "dryrun/rules/check.h"
#include "model/witness.h"

namespace launchcheck::ptx {

// In the block past the grid, the first thread would make a write that the last would not, though the grid's last does.
// A larger gap is often meant, as in a launch for one chunk. So that is no witness yet, but only `undone`.
class GridTooSmall : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void conclude(std::uint64_t most_steps) override;

    std::optional<Undone> undone;

private:
    void look_past(Axis axis, std::uint64_t most_steps);
    void look_further(Axis axis, const Access& first_store, std::uint64_t most_steps);
    std::optional<std::uint32_t> blocks_admitted(Axis axis, std::uint32_t instruction, std::uint64_t most_steps);
};

}  // namespace launchcheck::ptx
