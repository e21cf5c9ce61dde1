#pragma once

#include <cstdint>
#include <map>

#include "dryrun/rules/check.h"

namespace launchcheck::ptx {

// It compares the first thread's writes in the first block and the last. A read does not count: a block may well read
// its own entry of a table that it has loaded whole.
class SharedBlockIndex : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void access(const Access& access) override {
        const auto& actor = access.actor;
        if (!origin::is_linear_in_block(access.origins) || access.area->space != Space::shared || !access.writes ||
            actor.warp != 0 || !holds(actor.lanes, 0) || !actor.is_sure())
            return;
        if (actor.block == Dim3{0, 0, 0}) in_first_.try_emplace(actor.instruction, access.offsets[0]);
        if (actor.block == last_index(scene.launch.grid) && !in_last_.contains(actor.instruction))
            in_last_[actor.instruction] = witness_of(Witness::Kind::shared_block_index, access, 0, 0);
    }

    void conclude(std::uint64_t /*most_steps*/) override {
        for (const auto& [instruction, last] : in_last_) {
            const auto first = in_first_.find(instruction);
            if (witness || first == in_first_.end() || last.value <= first->second) continue;
            witness = last;
            witness->other = first->second;
        }
    }

private:
    std::map<std::uint32_t, std::int64_t> in_first_;
    std::map<std::uint32_t, Witness> in_last_;
};

}  // namespace launchcheck::ptx
