#include "dryrun/rules/race_prefilter.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "dryrun/engine/addressing.h"
#include "dryrun/rules/race.h"

namespace launchcheck::ptx {
namespace {

constexpr std::uint16_t many_warps = UINT16_MAX;
constexpr std::uint8_t many_lanes = UINT8_MAX;

constexpr std::uint8_t written_since_join = 1 << 0;
constexpr std::uint8_t written_since_barrier = 1 << 1;
constexpr std::uint8_t written_ever = 1 << 2;
constexpr std::uint8_t being_copied_to = 1 << 3;
constexpr std::uint8_t just_written = written_since_join | written_since_barrier | written_ever;

unsigned unit_shift(const Program& program, Space space) {
    unsigned sizes = 16;
    for (const auto& each : program.code) {
        if (each.has(trait::writes) && (each.space == space || each.space == Space::generic)) sizes |= each.bytes;
    }
    return std::countr_zero(sizes);
}

}  // namespace

RacePrefilter::RacePrefilter(Machine& machine)
    : machine_{machine},
      shared_shift_{unit_shift(machine.program, Space::shared)},
      global_shift_{unit_shift(machine.program, Space::global)} {}

void RacePrefilter::begin(std::span<const Dim3> blocks) {
    shared_.resize(blocks.size() * machine_.areas.shared_bytes() >> shared_shift_);
    barrier_ = machine_.order.beginning();
}

// In a cluster, the other blocks have not waited.
void RacePrefilter::barrier(std::span<const Actor> /*waiters*/) {
    if (machine_.blocks.size() == 1) barrier_ = machine_.order.now();
}

template <class Visit>
void RacePrefilter::for_each_entry(const Access& access, const Visit& visit) {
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
            for_each_lane(lanes, [&, entries = shared_.data()](unsigned lane) { visit(lane, entries[unit(lane)]); });
        } else {
            for_each_lane(lanes, [&](unsigned lane) {
                if (auto* entry = global_.at(unit(lane))) visit(lane, *entry);
            });
        }
    }
    machine_.steps += 2 * (global_.sectors() - sectors);
}

[[gnu::noinline]] bool RacePrefilter::is_unwritten(const Access& access, unsigned lane) const {
    const auto& shared = machine_.blocks[access.owner].shared;
    for (std::size_t byte = 0; byte < access.bytes; ++byte) {
        if (shared.state_of(shared_index(access, lane) + byte, 1) == SharedMemory::unwritten) return true;
    }
    return false;
}

[[gnu::flatten]] void RacePrefilter::note(const Access& access, const Epoch& given) {
    const auto moment = given;
    const auto warp = static_cast<std::uint16_t>(access.actor.group_warp);
    const bool writes = access.writes;
    const bool is_shared = access.area->space == Space::shared;
    const std::uint8_t deeds = writes ? just_written | (access.is_copy ? being_copied_to : 0) : 0;
    unsigned dangers = 0;
    for_each_entry(access, [&](unsigned lane, Entry& place) {
        // Most often, many warps read what was written before the barrier.
        if (place.warp == many_warps && place.time >= moment.barrier && ((place.deeds & ~written_ever) | deeds) == 0)
            return;
        auto [time, its_warp, its_lane, before] =
            std::tuple<Time, unsigned, unsigned, unsigned>{place.time, place.warp, place.lane, place.deeds};
        if (time < moment.barrier) {
            const bool is_from_other_block = time < moment.beginning;
            if (is_from_other_block && is_shared) dangers |= !writes && is_unwritten(access, lane);
            if (is_from_other_block && !is_shared && time != 0) {
                if (!access.is_ordered_with_grid) dangers |= deeds | (before & written_ever);
                if (!writes) return;
            }
            its_warp = warp;
            its_lane = lane;
            before &= is_from_other_block ? 0 : written_ever | being_copied_to;
        } else if (its_warp != warp) {
            dangers |= deeds | (before & written_since_barrier);
            its_warp = many_warps;
        } else if (time < moment.join) {
            its_lane = lane;
            before &= ~written_since_join;
        } else if (its_lane != lane) {
            dangers |= deeds | (before & written_since_join);
            its_lane = many_lanes;
        }
        dangers |= before & being_copied_to;
        place.time = moment.now;
        place.warp = static_cast<std::uint16_t>(its_warp);
        place.lane = static_cast<std::uint8_t>(its_lane);
        place.deeds = static_cast<std::uint8_t>(before | deeds);
    });
    if (dangers != 0) needs_values_ = true;
}

void RacePrefilter::access(const Access& access) {
    const auto& area = *access.area;
    if (access.inside() == 0 || area.space == Space::constant) return;
    const auto& order = machine_.order;
    const Epoch moment{order.now(), order.beginning(), barrier_, order.last_join(access.actor.group_warp)};
    if (access.is_atomic_or_volatile || access.is_ordered_unseen) {
        if (area.space != Space::shared || machine_.blocks[access.owner].are_contents_unknown) return;
        // It is in no race. But it may read what is unwritten, or be the first to write.
        for_each_entry(access, [&](unsigned lane, Entry& entry) {
            if (entry.time >= moment.beginning) return;
            needs_values_ = needs_values_ || (access.reads && is_unwritten(access, lane));
            entry = {moment.now, static_cast<std::uint16_t>(access.actor.group_warp), static_cast<std::uint8_t>(lane)};
        });
    } else if (area.space == Space::shared || written_buffers_.contains(area.base)) {
        note(access, moment);
    } else if (access.writes) {
        written_buffers_.insert(area.base);
        for (const auto& read : early_reads_) {
            if (read.access.area->base == area.base) note(read.access, read.moment);
        }
        note(access, moment);
    } else if (early_reads_.size() < early_reads) {
        early_reads_.reserve(early_reads);
        early_reads_.push_back({access, moment});
    }
    if (needs_values_) machine_.last_step = 0;
}

void RacePrefilter::copy_done(const Access& access) {
    if (access.inside() == 0) return;
    const auto warp = static_cast<std::uint16_t>(access.actor.group_warp);
    for_each_entry(access, [&, now = machine_.order.now()](unsigned lane, Entry& entry) {
        entry = {now, warp, static_cast<std::uint8_t>(lane), just_written};
    });
}

}  // namespace launchcheck::ptx
