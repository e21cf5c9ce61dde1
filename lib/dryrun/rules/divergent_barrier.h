#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "dryrun/rules/check.h"

namespace launchcheck::ptx {

// The GPU counts arrivals, wherever in the code they are, and an exit is one. So a thread has skipped a barrier only if
// it exits with too few, after it has accessed memory in the code that follows the barrier.
class DivergentBarrier : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void begin(std::span<const Dim3> blocks) override;
    void access(const Access& access) override;
    void barrier(std::span<const Actor> waiters) override;

private:
    bool is_past(std::uint32_t block, std::uint32_t barrier);
    const std::vector<std::uint32_t>& blocks_after_block(std::uint32_t block);

    std::vector<std::array<std::uint32_t, warp_size>> last_access_;  // The kernel's basic block, for each thread.
    std::map<Dim3, Actor> first_unmatched_;  // By block: those that waited while others were at a later barrier.
    std::map<std::uint32_t, std::vector<std::uint32_t>> reachable_;
};

}  // namespace launchcheck::ptx
