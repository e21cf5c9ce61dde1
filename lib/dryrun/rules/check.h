#pragma once

#include <cstdint>
#include <optional>

#include "dryrun/engine/engine.h"

namespace launchcheck::ptx {

// Watches the chosen blocks for one rule.
class RuleObserver : public Observer {
public:
    explicit RuleObserver(Machine& its_machine) : machine{its_machine} {}

    // After the last block. It may run more, with these steps for each.
    virtual void conclude(std::uint64_t /*most_steps*/) {}

    std::optional<Witness> witness;
    std::uint32_t unknown_branch =
        nowhere;  // The place of a branch on data, on which it depends whether there is a witness.

protected:
    ThreadId thread_of(const Actor& actor, unsigned lane) const {
        return {actor.block, index_in(scene.launch.block, actor.warp * warp_size + lane)};
    }

    Witness witness_of(Witness::Kind kind, const Actor& actor, unsigned lane) const {
        return {kind, thread_of(actor, lane), scene.program.location_of(actor.place)};
    }

    Witness witness_of(Witness::Kind kind, const Access& access, unsigned lane, std::uint64_t other) const {
        auto found = witness_of(kind, access.actor, lane);
        found.value = access.offsets[lane];
        found.other = static_cast<std::int64_t>(other);
        found.memory = machine.areas.name_of(*access.area);
        if (access.area->array) found.array = *access.area->array;
        found.buffer = {access.area->base, access.area->size.value_or(0), access.area->is_tensor};
        found.pointer = access.area->argument;
        found.instruction = access.actor.instruction;
        found.writes = access.writes;
        found.bytes = access.bytes;
        return found;
    }

    // What would be a witness is only a doubt, unless it is sure to happen.
    bool is_sure(const Actor& actor) {
        if (unknown_branch == nowhere) unknown_branch = actor.unknown_branch;
        return actor.is_sure();
    }

    bool is_allocated(Bits address) {
        if (!last_found_.holds(address)) last_found_ = scene.find_allocation(address).value_or(Extent{});
        return last_found_.holds(address);
    }

    // Whether the pointer of an access in another buffer may be only a base for that one. The address then has the
    // difference of two pointers in it, or an argument is the distance, in bytes or in elements.
    bool may_be_meant(const Access& access, unsigned lane) const;

    Machine& machine;
    const Scene& scene = machine.scene;

private:
    Extent last_found_;
};

}  // namespace launchcheck::ptx
