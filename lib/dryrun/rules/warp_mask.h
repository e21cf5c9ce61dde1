#pragma once

#include <string_view>

#include "dryrun/rules/check.h"

namespace launchcheck::ptx {

class WarpMask : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void bad_mask(const BadMask& bad) override {
        if (witness) return;
        witness = witness_of(bad.absent ? Witness::Kind::mask_names_absent : Witness::Kind::mask_lacks_caller,
                             bad.actor, first_of(bad.actor.lanes));
        witness->value = bad.mask;
        witness->other = first_of(bad.absent.value_or(bad.actor).lanes);
        witness->memory = kind_of(bad.instruction.row->name);
        if (bad.absent)
            witness->partner = {thread_of(*bad.absent, first_of(bad.absent->lanes)),
                                scene.program.location_of(bad.absent->place)};
    }

private:
    static std::string_view kind_of(std::string_view name) {
        return name.starts_with("shfl")      ? "a shuffle"
               : name.starts_with("barrier") ? "__syncwarp"
               : name.starts_with("redux")   ? "a warp reduction"
                                             : "a vote";
    }
};

}  // namespace launchcheck::ptx
