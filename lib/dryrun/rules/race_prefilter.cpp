// Stands in for the rules on races and on unwritten memory while only addresses are followed. It errs on the safe side.
// Without it, the dry runs of correct kernels take 1.6 times as long.

#include <algorithm>
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "dryrun/engine/addressing.h"
#include "dryrun/rules/races.h"

namespace launchcheck::ptx {
namespace {

constexpr std::uint16_t many_warps = UINT16_MAX;
constexpr std::uint8_t many_lanes = UINT8_MAX;

constexpr std::uint8_t written_since_join = 1 << 0;
constexpr std::uint8_t written_since_barrier = 1 << 1;
constexpr std::uint8_t written_ever = 1 << 2;
constexpr std::uint8_t being_copied_to = 1 << 3;
constexpr std::uint8_t just_written = written_since_join | written_since_barrier | written_ever;

class RacePrefilter : public Observer {
public:
    RacePrefilter(Machine& machine, WrittenBuffers& buffers, bool& needs_values)
        : machine_{machine}, buffers_{buffers}, needs_values_{needs_values} {}

    void begin(std::span<const Dim3> blocks) override {
        shared_.resize(blocks.size() * machine_.areas.shared_bytes() >> shared_shift_);
        barrier_ = machine_.order.beginning();
        forget_shared_mixes();
    }

    // In a cluster, the other blocks have not waited.
    void barrier(std::span<const Actor> /*waiters*/) override {
        if (machine_.blocks.size() > 1) return;
        barrier_ = machine_.order.now();
        forget_shared_mixes();
    }

    void access(const Access& access) override {
        const auto& area = *access.area;
        if (access.inside() == 0 || area.space == Space::constant) return;
        const bool is_kept = area.space == Space::shared || buffers_.keeps(access);
        if (is_judged(machine_, access)) note_mix(access);
        if (is_signal(access.strength) || !is_judged(machine_, access)) {
            note_first_use(access);
        } else if (is_kept) {
            note(access);
        }
        if (needs_values_) machine_.last_step = 0;
    }

    void copy_done(const Access& access) override {
        if (access.inside() == 0) return;
        const auto warp = static_cast<std::uint16_t>(access.actor.group_warp);
        for_each_entry(access, [&, now = machine_.order.now()](unsigned lane, Entry& entry) {
            entry = {now, warp, static_cast<std::uint8_t>(lane), just_written};
        });
    }

private:
    // Who has accessed a unit of memory since the last barrier.
    struct Entry {
        Time time = 0;
        std::uint16_t warp = 0;
        std::uint8_t lane = 0;
        std::uint8_t history = 0;
    };

    struct Epoch {
        Time now = 0;
        Time beginning = 0;
        Time barrier = 0;
        Time join = 0;  // Of the warp's lanes.
    };

    // Atomics and flags race only with other kinds of access, and a kernel seldom has both in one area. So areas are
    // enough.
    struct Mix {
        bool is_shared = false;
        bool has_signals = false;
        bool has_others = false;
        bool has_writes = false;
    };

    void forget_shared_mixes() {
        std::erase_if(mixes_, [](const auto& each) { return each.second.is_shared; });
    }

    void note_mix(const Access& access) {
        if (!has_signals_) return;
        auto& mix = mixes_[access.area->base];
        mix.is_shared = access.area->space == Space::shared;
        mix.has_signals = mix.has_signals || is_signal(access.strength);
        mix.has_others = mix.has_others || !is_signal(access.strength);
        mix.has_writes = mix.has_writes || access.writes;
        needs_values_ = needs_values_ || (mix.has_signals && mix.has_others && mix.has_writes);
    }

    // An atomic may read what is unwritten, or be the first to write.
    void note_first_use(const Access& access) {
        if (access.area->space != Space::shared || machine_.blocks[access.owner].are_contents_unknown) return;
        for_each_entry(access, [&](unsigned lane, Entry& entry) {
            if (entry.time >= machine_.order.beginning()) return;
            needs_values_ = needs_values_ || (access.reads && is_unwritten(access, lane));
            entry = {machine_.order.now(), static_cast<std::uint16_t>(access.actor.group_warp),
                     static_cast<std::uint8_t>(lane)};
        });
    }

    template <class Visit>
    void for_each_entry(const Access& access, const Visit& visit) {
        const bool is_shared = access.area->space == Space::shared;
        const auto shift = is_shared ? shared_shift_ : global_shift_;
        const auto start =
            access.area->base + (is_shared ? Bits{access.owner} * machine_.areas.shared_bytes() - shared_base : 0);
        const auto inside = access.inside();
        const auto lanes = access.is_uniform ? only(first_of(inside)) | only(last_of(inside)) : inside;
        const auto sectors = global_.sectors();
        for (Bits skipped = 0; skipped < access.bytes; skipped += Bits{1} << shift, ++machine_.steps) {
            const auto unit = [&, first = start + skipped](unsigned lane) {
                return (first + access.offsets[lane]) >> shift;
            };
            if (is_shared) {
                for_each_lane(lanes,
                              [&, entries = shared_.data()](unsigned lane) { visit(lane, entries[unit(lane)]); });
            } else {
                for_each_lane(lanes, [&](unsigned lane) {
                    auto* entry = global_.at(unit(lane));
                    if (!entry) return machine_.leave_race_gap(Reason::race_capacity, access.actor.place);
                    visit(lane, *entry);
                });
            }
        }
        machine_.steps += 2 * (global_.sectors() - sectors);
    }

    [[gnu::noinline]] bool is_unwritten(const Access& access, unsigned lane) const {
        const auto& shared = machine_.blocks[access.owner].shared;
        for (std::size_t byte = 0; byte < access.bytes; ++byte) {
            if (shared.state_of(shared_index(access, lane) + byte, 1) == SharedMemory::unwritten) return true;
        }
        return false;
    }

    [[gnu::flatten]] void note(const Access& access) {
        const auto& order = machine_.order;
        const Epoch epoch{order.now(), order.beginning(), barrier_, order.last_join(access.actor.group_warp)};
        const auto warp = static_cast<std::uint16_t>(access.actor.group_warp);
        const bool writes = access.writes;
        const bool is_shared = access.area->space == Space::shared;
        const std::uint8_t history = writes ? just_written | (access.is_copy ? being_copied_to : 0) : 0;
        unsigned dangers = 0;
        for_each_entry(access, [&](unsigned lane, Entry& place) {
            // Most often, many warps read what was written before the barrier.
            if (place.warp == many_warps && place.time >= epoch.barrier &&
                ((place.history & ~written_ever) | history) == 0)
                return;
            auto [time, its_warp, its_lane, before] =
                std::tuple<Time, unsigned, unsigned, unsigned>{place.time, place.warp, place.lane, place.history};
            if (time < epoch.barrier) {
                const bool is_from_other_block = time < epoch.beginning;
                if (is_from_other_block && is_shared)
                    dangers |= writes ? !access.actor.is_sure() : is_unwritten(access, lane);
                if (is_from_other_block && !is_shared && time != 0) {
                    if (!access.is_ordered_with_grid || !machine_.gap) dangers |= history | (before & written_ever);
                    if (!writes) return;
                }
                its_warp = warp;
                its_lane = lane;
                before &= is_from_other_block ? 0 : written_ever | being_copied_to;
            } else if (its_warp != warp) {
                dangers |= history | (before & written_since_barrier);
                its_warp = many_warps;
            } else if (time < epoch.join) {
                its_lane = lane;
                before &= ~written_since_join;
            } else if (its_lane != lane) {
                dangers |= history | (before & written_since_join);
                its_lane = many_lanes;
            }
            dangers |= before & being_copied_to;
            place.time = epoch.now;
            place.warp = static_cast<std::uint16_t>(its_warp);
            place.lane = static_cast<std::uint8_t>(its_lane);
            place.history = static_cast<std::uint8_t>(before | history);
        });
        if (dangers != 0) needs_values_ = true;
    }

    Machine& machine_;
    WrittenBuffers& buffers_;
    bool& needs_values_;
    unsigned shared_shift_ = unit_shift(machine_.program, Space::shared);
    unsigned global_shift_ = unit_shift(machine_.program, Space::global);
    bool has_signals_ = std::ranges::any_of(machine_.program.code, [](const Instruction& each) {
        return each.is_atomic_or_volatile || each.op == Op::mbarrier_init;
    });
    std::vector<Entry> shared_;
    Shadow<Entry, 32> global_;
    std::map<Bits, Mix> mixes_;  // By the area's base. For shared memory, since the last barrier.
    Time barrier_ = 0;
};

}  // namespace

std::unique_ptr<Observer> race_prefilter(Machine& machine, WrittenBuffers& buffers, bool& needs_values) {
    return std::make_unique<RacePrefilter>(machine, buffers, needs_values);
}

}  // namespace launchcheck::ptx
