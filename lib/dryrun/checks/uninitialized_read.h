#pragma once

#include "dryrun/checks/check.h"

namespace launchcheck::ptx {

// Correct kernels copy junk, and calculate with it in lanes whose results they drop. So only a use counts.
class UninitializedRead : public Check {
public:
    explicit UninitializedRead(Machine& its_machine, Witness::Kind kind = Witness::Kind::uninitialized_read)
        : Check{its_machine}, kind_{kind} {}

    // Where the order is not known, the write may come first although we run it later.
    Lanes mark(const Access& read, Lanes unwritten) override {
        return witness || read.is_ordered_unseen ? 0 : unwritten;
    }

    void use(const Use& use) override {
        const auto& mark = use.mark;
        const bool is_used = use.kind != Use::Kind::other && use.kind != Use::Kind::lost &&
                             (use.kind != Use::Kind::global_store || use.is_calculated);
        if (witness || !is_used || !is_sure(mark.actor) || !is_sure(use.actor)) return;
        witness = witness_of(kind_, mark.actor, first_of(mark.actor.lanes));
        witness->value = mark.offset;
        witness->bytes = mark.bytes;
        witness->memory = machine.areas.name_of(*mark.area);
        witness->buffer = {mark.area->base, mark.area->size.value_or(0), mark.area->is_tensor};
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
