#pragma once

#include "dryrun/rules/check.h"

namespace launchcheck::ptx {

// Correct kernels copy junk, and calculate with it in lanes whose results they drop. So only a use counts.
class UninitializedRead : public RuleObserver {
public:
    explicit UninitializedRead(Machine& its_machine, Witness::Kind kind = Witness::Kind::uninitialized_read)
        : RuleObserver{its_machine}, kind_{kind} {}

    // Where the order is not known, the write may come first although we run it later.
    Lanes taint(const Access& read, Lanes unwritten) override {
        return witness || read.is_ordered_unseen ? 0 : unwritten;
    }

    void use(const Use& use) override {
        const auto& taint = use.taint;
        const bool is_used = use.kind != Use::Kind::other && use.kind != Use::Kind::lost &&
                             (use.kind != Use::Kind::global_store || use.is_calculated);
        if (witness || !is_used || !is_sure(taint.actor) || !is_sure(use.actor)) return;
        witness = witness_of(kind_, taint.actor, first_of(taint.actor.lanes));
        witness->value = taint.offset;
        witness->bytes = taint.bytes;
        witness->memory = machine.areas.name_of(*taint.area);
        witness->buffer = {taint.area->base, taint.area->size.value_or(0), taint.area->is_tensor};
        witness->partner = {.thread = thread_of(use.actor, first_of(use.actor.lanes)),
                            .location = scene.program.location_of(use.actor.place),
                            .use = name_of(use.kind)};
    }

private:
    static const char* name_of(Use::Kind kind) {
        return kind == Use::Kind::address  ? "an address"
               : kind == Use::Kind::branch ? "a branch"
               : kind == Use::Kind::atomic ? "an atomic operation"
                                           : "a result in global memory";
    }

    Witness::Kind kind_;
};

}  // namespace launchcheck::ptx
