#pragma once

#include <algorithm>
#include <span>

#include "dryrun/rules/uninitialized_read.h"

namespace launchcheck::ptx {

// The same for bytes of one buffer that nothing had written before the launch. Loops are skipped and blocks left out,
// so we cannot tell all that the launch itself writes. A read counts only until the first store to that buffer.
class UnwrittenBufferRead : public UninitializedRead {
public:
    UnwrittenBufferRead(Machine& its_machine, std::span<const Extent> unwritten)
        : UninitializedRead{its_machine, Witness::Kind::unwritten_buffer_read}, unwritten_{unwritten} {}

    void access(const Access& access) override {
        if (!access.writes || !is_the_buffer(*access.area)) return;
        if (!access.reads || scene.program.code[access.actor.instruction].row->mode == Mode::replace)
            return stored(access);
        const auto lanes = lanes_where(taint(access, 0), [&](unsigned lane) {
            return is_unwritten(access.area->base + access.offsets[lane], access.bytes);
        });
        if (lanes != 0 && access.actor.is_sure())
            witness = witness_of(Witness::Kind::unwritten_buffer_read, access, first_of(lanes), 0);
    }

    Lanes taint(const Access& read, Lanes /*unwritten*/) override {
        if (witness || has_stored_ || machine.gap || read.is_ordered_with_grid || !is_the_buffer(*read.area)) return 0;
        return lanes_where(read.inside(), [&](unsigned lane) {
            const Extent bytes{read.area->base + read.offsets[lane], read.bytes};
            return std::ranges::any_of(unwritten_, [&](Extent range) { return range.overlaps(bytes); });
        });
    }

    // Of a vector, some elements may be written.
    void use(const Use& use) override {
        if (!is_ruled_out_ && is_unwritten(use.taint.area->base + use.taint.offset, use.taint.bytes))
            UninitializedRead::use(use);
    }

private:
    bool is_the_buffer(const Area& area) const { return unwritten_.front().base - area.base < area.size; }

    bool is_unwritten(Bits address, std::uint32_t bytes) const {
        return std::ranges::any_of(
            unwritten_, [&](Extent range) { return range.holds(address) && range.holds(address + bytes - 1); });
    }

    // Another thread's store may come first on the GPU, as when thread 0 clears a sum that all add into.
    void stored(const Access& store) {
        has_stored_ = true;
        for_each_lane(witness ? store.inside() : 0, [&](unsigned lane) {
            const Extent bytes{static_cast<Bits>(store.offsets[lane]), store.bytes};
            if (bytes.overlaps({static_cast<Bits>(witness->value), witness->bytes}) &&
                thread_of(store.actor, lane) != witness->thread)
                is_ruled_out_ = true;
        });
        if (is_ruled_out_) witness.reset();
    }

    std::span<const Extent> unwritten_;
    bool has_stored_ = false;
    bool is_ruled_out_ = false;
};

}  // namespace launchcheck::ptx
