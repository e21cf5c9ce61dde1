// uninitialized-read: a thread uses a value from shared or global memory that nothing has written.

#include <algorithm>
#include <string>

#include "dryrun/engine/addressing.h"
#include "dryrun/rules/rules.h"

namespace launchcheck::ptx {
namespace {

std::string message_for(const Witness& witness) {
    return format("{} {} {} of {}, which nothing has written", to_text(witness.thread),
                  witness.writes ? "atomically updates" : "reads", byte_range(witness.offset, witness.bytes),
                  witness.memory);
}

const char* name_of_use(Use::Kind kind) {
    return kind == Use::Kind::address  ? "an address"
           : kind == Use::Kind::branch ? "a branch"
           : kind == Use::Kind::atomic ? "an atomic operation"
                                       : "a result in global memory";
}

// Correct kernels copy junk, and calculate with it in lanes whose results they drop. So only a use counts.
class UninitializedRead : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    // Bytes that only a branch on data writes count as written, although they may not be.
    void access(const Access& access) override {
        if (!access.writes || access.actor.is_sure() || access.area->space != Space::shared) return;
        const auto& shared = machine.blocks[access.owner].shared;
        const auto is_first = [&](unsigned lane) {
            return shared.state_of(shared_index(access, lane), 1) == SharedMemory::unwritten;
        };
        if (unknown_branch == nowhere && lanes_where(access.inside(), is_first) != 0)
            unknown_branch = access.actor.unknown_branch;
    }

    // Where the order is not known, the write may come first although we run it later.
    Lanes taint(const Access& read, Lanes unwritten) override {
        return mistake || read.is_ordered_unseen ? 0 : unwritten;
    }

    void use(const Use& use) override {
        const auto& taint = use.taint;
        const bool is_used = use.kind != Use::Kind::other && use.kind != Use::Kind::lost &&
                             (use.kind != Use::Kind::global_store || use.is_calculated);
        if (mistake || !is_used || !is_sure(taint.actor) || !is_sure(use.actor)) return;
        auto witness = witness_of(taint.actor, first_of(taint.actor.lanes));
        witness.offset = taint.offset;
        witness.bytes = taint.bytes;
        witness.memory = machine.areas.name_of(*taint.area);
        witness.buffer = {taint.area->base, taint.area->size.value_or(0), taint.area->is_tensor};
        report(witness, explain(witness));
        mistake->finding.related.push_back({format("Here {} depends on the value.", name_of_use(use.kind)),
                                            scene.program.location_of(use.actor.place)});
    }

protected:
    virtual Finding explain(const Witness& witness) const {
        return advised(
            rule::uninitialized_read, message_for(witness),
            "Shared memory starts with whatever an earlier block left in it.",
            scene.language == Language::pallas
                ? "Fill all of the SMEM ref before it is read, or read only the slice that was filled."
                : format("Write every element that is read, also in threads past the end of the data, and call "
                         "{} before the read.",
                         terms.barrier));
    }
};

// The same for bytes of one buffer that nothing had written before the launch. Loops are skipped and blocks left out,
// so we cannot tell all that the launch itself writes. A read counts only until the first store to that buffer.
class UnwrittenBufferRead : public UninitializedRead {
public:
    UnwrittenBufferRead(Machine& its_machine, const Unwritten& unwritten)
        : UninitializedRead{its_machine}, unwritten_{unwritten.ranges}, filled_{unwritten.filled.value_or(0)} {}

    void access(const Access& access) override {
        if (!access.writes || !is_the_buffer(*access.area)) return;
        if (!access.reads || scene.program.code[access.actor.instruction].row->mode == Mode::replace)
            return stored(access);
        const auto lanes = lanes_where(taint(access, 0), [&](unsigned lane) {
            return is_unwritten(access.area->base + access.offsets[lane], access.bytes);
        });
        if (lanes == 0 || !access.actor.is_sure()) return;
        const auto witness = witness_of(access, first_of(lanes));
        report(witness, explain(witness));
    }

    Lanes taint(const Access& read, Lanes /*unwritten*/) override {
        if (mistake || has_stored_ || (!read.writes && read.strength != Strength::plain) || machine.gap ||
            read.is_ordered_with_grid || !is_the_buffer(*read.area))
            return 0;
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
    Finding explain(const Witness& witness) const override {
        return unwritten_buffer_finding(witness, filled_, is_given_as_count(filled_, scene));
    }

    bool is_the_buffer(const Area& area) const { return unwritten_.front().base - area.base < area.size; }

    bool is_unwritten(Bits address, std::uint32_t bytes) const {
        return std::ranges::any_of(
            unwritten_, [&](Extent range) { return range.holds(address) && range.holds(address + bytes - 1); });
    }

    // Another thread's store may come first on the GPU, as when thread 0 clears a sum that all add into.
    void stored(const Access& store) {
        has_stored_ = true;
        for_each_lane(mistake ? store.inside() : 0, [&](unsigned lane) {
            const Extent bytes{static_cast<Bits>(store.offsets[lane]), store.bytes};
            if (bytes.overlaps({static_cast<Bits>(mistake->witness.offset), mistake->witness.bytes}) &&
                thread_of(scene, store.actor, lane) != mistake->witness.thread)
                is_ruled_out_ = true;
        });
        if (is_ruled_out_) mistake.reset();
    }

    std::span<const Extent> unwritten_;
    std::uint64_t filled_;
    bool has_stored_ = false;
    bool is_ruled_out_ = false;
};

}  // namespace

Finding unwritten_buffer_finding(const Witness& witness, std::uint64_t filled, bool is_count) {
    auto finding =
        advised(rule::uninitialized_read, message_for(witness),
                "A new buffer holds whatever was there before. That is often 0 in a small test, and not in a long run.",
                filled != 0                ? "Fill all that the kernel reads, or let it read only what was filled."
                : witness.buffer.is_tensor ? "Create it with zeros in place of empty, or write it before this launch."
                                           : "Write it before this launch, for example with cudaMemset or cudaMemcpy.");
    const auto meant = filled * witness.bytes;
    if (witness.bytes > 1 && filled > 1 && meant <= witness.buffer.size && (meant == witness.buffer.size || is_count)) {
        finding.notes.push_back(
            format("The size that was filled, {}, is also the number of elements, but each element has {} bytes. So a "
                   "sizeof seems to be missing.",
                   filled, witness.bytes));
        finding.fix = {format("Give the size in bytes, with sizeof: {}, not {}.", meant, filled)};
    }
    return finding;
}

Rule uninitialized_read(Machine& machine) { return std::make_unique<UninitializedRead>(machine); }

Rule unwritten_buffer_read(Machine& machine, const Unwritten& unwritten) {
    return std::make_unique<UnwrittenBufferRead>(machine, unwritten);
}

}  // namespace launchcheck::ptx
