// Whether skipped iterations may hide a race. They can only in an area through which they walk, and that is written.
// For such areas the blocks are run again, and all that an instruction does in one thread is summed up as a range with
// a stride. That range holds the skipped accesses too. If no two threads' ranges meet, nothing was hidden.

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "dryrun/rules/races.h"

namespace launchcheck::ptx {
namespace {

struct StridedRange {
    std::int64_t lowest = 0;
    std::int64_t highest = 0;
    std::int64_t stride = 0;  // 0 for a single place.
    std::int64_t bytes = 0;   // 0 if the thread made no access.
    std::uint32_t block = 0;  // Among all that were run.
    std::uint32_t thread = 0;
    std::uint32_t first_phase = 0;  // Counted by the barriers of whole blocks.
    std::uint32_t last_phase = 0;
    bool writes = false;
    bool is_signal = false;
};

// Two single places were both run, so the search for races has judged them.
bool may_race(const StridedRange& a, const StridedRange& b) {
    const bool are_apart = a.thread == b.thread || a.last_phase < b.first_phase || b.last_phase < a.first_phase;
    const auto stride = std::gcd(a.stride, b.stride);
    if ((a.block == b.block && are_apart) || (a.is_signal && b.is_signal) || stride == 0) return false;
    const auto distance = ((b.lowest - a.lowest) % stride + stride) % stride;
    return distance < a.bytes || stride - distance < b.bytes;
}

// Threads that take turns have different rests of the common stride, and threads with a chunk each lie apart. So a
// sweep by rest and by place compares few ranges.
bool any_may_race(const std::vector<StridedRange>& ranges, Machine& machine) {
    constexpr std::uint64_t most_pairs = 1 << 20;  // About 10 ms.
    std::int64_t stride = 0;
    for (const auto& range : ranges) stride = std::gcd(stride, range.stride);
    if (stride == 0) return false;
    auto unit = stride;
    for (const auto& range : ranges) unit = std::gcd(unit, std::gcd(range.lowest, range.bytes));
    std::vector<std::tuple<std::int64_t, std::int64_t, const StridedRange*>> entries;
    for (const auto& range : ranges) {
        for (std::int64_t byte = 0; byte < std::min(range.bytes, stride); byte += unit)
            entries.emplace_back((range.lowest + byte) % stride, range.lowest, &range);
    }
    std::ranges::sort(entries);
    machine.steps += entries.size() / 2;

    std::array<std::vector<const StridedRange*>, 2> open;  // Reads and writes.
    std::int64_t open_rest = 0;
    std::uint64_t pairs = 0;
    for (const auto& entry : entries) {
        const auto& range = *std::get<2>(entry);
        if (std::exchange(open_rest, std::get<0>(entry)) != std::get<0>(entry)) open = {};
        for (auto& others : std::span{open}.subspan(range.writes ? 0 : 1)) {
            std::erase_if(others, [&](const auto* each) { return each->highest + each->bytes <= range.lowest; });
            pairs += others.size();
            if (pairs > most_pairs ||
                std::ranges::any_of(others, [&](const auto* each) { return may_race(*each, range); }))
                return true;
        }
        open[range.writes ? 1 : 0].push_back(&range);
    }
    return false;
}

// Watches the second run, for one area.
class RangeRecorder : public Observer {
public:
    RangeRecorder(Machine& machine, const Area& area) : machine_{machine}, area_{area} {}

    void begin(std::span<const Dim3> blocks) override {
        if (area_.space == Space::shared) judge();
        first_block_ = std::exchange(next_block_, next_block_ + to_dimension(blocks.size()));
    }

    void barrier(std::span<const Actor> /*waiters*/) override {
        if (machine_.blocks.size() > 1) return;
        ++phase_;
        if (area_.space == Space::shared) judge();
    }

    void skipped(const Area& area, std::uint32_t /*loop_place*/) override {
        is_walked_ = is_walked_ || area.base == area_.base;
    }

    void access(const Access& access) override {
        if (access.area->base != area_.base) return;
        const auto& actor = access.actor;
        const auto block = first_block_ + actor.group_warp / to_dimension(machine_.blocks[0].warps.size());
        auto& of_lanes =
            ranges_[{area_.space == Space::shared ? access.owner : 0, block, actor.warp, actor.instruction}];
        for_each_lane(access.inside(), [&](unsigned lane) {
            auto& range = of_lanes[lane];
            const auto offset = access.offsets[lane];
            if (range.bytes == 0)
                range = {.lowest = offset,
                         .highest = offset,
                         .block = block,
                         .thread = actor.warp * warp_size + lane,
                         .first_phase = phase_,
                         .writes = access.writes,
                         .is_signal = is_signal(access.strength)};
            if (range.stride == 0 || (offset - range.lowest) % range.stride != 0)
                range.stride = std::gcd(range.stride, offset - range.lowest);
            range.lowest = std::min(range.lowest, offset);
            range.highest = std::max(range.highest, offset);
            range.bytes = std::max<std::int64_t>(range.bytes, access.bytes);
            range.last_phase = phase_;
        });
        machine_.steps += 4;
    }

    // Judges what was recorded since the last call. Returns whether any call has seen a possible race.
    bool judge() {
        std::map<std::uint32_t, std::vector<StridedRange>> by_owner;
        for (const auto& [key, of_lanes] : ranges_) {
            if (!is_walked_ || may_race_) break;
            std::ranges::copy_if(of_lanes, std::back_inserter(by_owner[key[0]]),
                                 [](const auto& each) { return each.bytes != 0; });
        }
        for (const auto& [owner, ranges] : by_owner) may_race_ = may_race_ || any_may_race(ranges, machine_);
        ranges_.clear();
        is_walked_ = false;
        return may_race_;
    }

private:
    Machine& machine_;
    const Area& area_;
    // By the rank that owns the memory, the block, the warp and the instruction.
    std::map<std::array<std::uint32_t, 4>, std::array<StridedRange, warp_size>> ranges_;
    std::uint32_t first_block_ = 0;
    std::uint32_t next_block_ = 0;
    std::uint32_t phase_ = 0;
    bool is_walked_ = false;
    bool may_race_ = false;
};

class SkippedRaces : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void begin(std::span<const Dim3> blocks) override {
        blocks_.push_back(blocks.front());
        end_phase();
    }

    void barrier(std::span<const Actor> /*waiters*/) override {
        if (machine.blocks.size() == 1) end_phase();
    }

    void access(const Access& access) override {
        if (access.writes) use_of(*access.area).is_written = true;
    }

    void skipped(const Area& area, std::uint32_t loop_place) override {
        use_of(area).is_walked = true;
        use_of(area).loop_place = loop_place;
    }

    void conclude(std::uint64_t most_steps) override {
        end_phase();
        std::vector<RangeRecorder> recorders;
        std::vector<Observer*> observers;
        std::erase_if(uses_, [](const auto& each) { return !each.second.is_suspect; });
        if (uses_.empty()) return;
        recorders.reserve(uses_.size());
        observers.reserve(uses_.size());
        for (const auto& [base, use] : uses_) observers.push_back(&recorders.emplace_back(machine, *use.area));
        bool has_gap = false;
        for (const auto block : blocks_) has_gap = has_gap || run_block(machine, {block, observers, most_steps}).gap;
        auto recorder = recorders.begin();
        for (const auto& [base, use] : uses_) {
            if (has_gap || recorder++->judge())
                return machine.leave_race_gap(Reason::race_in_skipped_iterations, use.loop_place);
        }
    }

private:
    struct AreaUse {
        const Area* area = nullptr;
        std::uint32_t loop_place = 0;
        bool is_written = false;  // For shared memory, these two count since the last barrier.
        bool is_walked = false;
        bool is_suspect = false;
    };

    AreaUse& use_of(const Area& area) { return uses_.try_emplace(area.base, AreaUse{&area}).first->second; }

    void end_phase() {
        for (auto& [base, use] : uses_) {
            use.is_suspect = use.is_suspect || (use.is_written && use.is_walked);
            if (use.area->space == Space::shared) use.is_written = use.is_walked = false;
        }
    }

    std::vector<Dim3> blocks_;
    std::map<Bits, AreaUse> uses_;  // By base, since two arguments may point into one buffer.
};

}  // namespace

Rule skipped_races(Machine& machine) { return std::make_unique<SkippedRaces>(machine); }

}  // namespace launchcheck::ptx
