#include "watch/checks/stream_races.h"

#include <algorithm>

#include "frameworks/cupy.h"
#include "frameworks/pytorch.h"
#include "model/symbol.h"
#include "watch/checks/conduct.h"
#include "watch/checks/earlier_work.h"

namespace launchcheck {
namespace {

using Ground = StreamRace::Ground;

constexpr int latest_touches = 512;
constexpr int latest_conflicts = 32;
constexpr int latest_launches = 256;

constexpr const char* unseen_order =
    "work on two streams touches the same bytes, and only a host function, a graph or a wait for a value may order it, "
    "so a race there is not checked";

// A program may watch a counter grow. Two writes of what may be one value do no harm.
bool conflict(const Touch& one, const Touch& other) {
    if (!one.bytes.overlaps(other.bytes)) return false;
    if (one.deed == other.deed) return one.deed == Deed::writes && one.value != other.value;
    return one.deed == Deed::writes || other.deed == Deed::writes;
}

// A large struct holds leftovers, among them the very pointers that the program has just used.
bool points_into(const Arguments& arguments, Extent bytes, bool trusts_large_structs) {
    return std::ranges::any_of(arguments.words(), [&](const Arguments::Word& word) {
        return bytes.holds(word.value) && (trusts_large_structs || !word.is_in_large_struct());
    });
}

StreamRace::Side side_of(const Touch& touch) {
    StreamRace::Side side{touch.kind, {}, to_text(touch.at.stream), touch.deed, {}, touch.trace};
    if (touch.access) side.kernel = demangled(touch.access->symbol);
    if (touch.access) side.sample = touch.access->sample;
    return side;
}

// `named` gives the buffer its name.
StreamRace race_over(Extent bytes, const Touch& named, StreamRace::Side earlier, StreamRace::Side later) {
    const auto& buffer = named.buffer;
    return {std::move(earlier),
            std::move(later),
            {bytes.base - buffer.base, bytes.size},
            named.access
                ? named.access->memory
                : text("{} of {}", buffer.is_tensor ? "a tensor" : "an allocation", counted(buffer.size, "byte"))};
}

StreamRace::Caller caller_in(const Trace* trace) {
    using enum StreamRace::Caller;
    return !trace || trace->python.empty() ? cuda : is_pytorch_watched() ? pytorch : is_cupy_watched() ? cupy : cuda;
}

// Memory that was allocated in stream order comes back on other streams, and the driver sees to the order.
bool is_of_same_allocation(const State& state, std::uint64_t address, Moment earlier) {
    const auto allocation = state.memory.live_at(address);
    return allocation && allocation->born <= earlier;
}

}  // namespace

template <class Conflicts>
std::optional<Touch> StreamRaces::unordered_touch(Position later, const Conflicts& conflicts) const {
    const auto& state = step_.state;
    std::optional<Touch> found;
    for (const auto* touches : {&state.transfers, &launched_}) {
        int left = latest_touches;
        int conflicts_left = latest_conflicts;
        touches->newest_first([&](const Touch& each) {
            if (found || --left < 0) return false;
            if (each.at.stream == later.stream || each.at.moment >= later.moment || !conflicts(each)) return true;
            const auto order = state.order.order_of(each.at, later.stream);
            if (order != StreamOrder::Order::known && is_of_same_allocation(state, each.bytes.base, each.at.moment)) {
                if (order == StreamOrder::Order::none) found = each;
                if (order == StreamOrder::Order::by_unseen_wait) step_.journal.add_blind_spot(unseen_order);
            }
            return --conflicts_left > 0;
        });
    }
    return found;
}

std::optional<StreamRaces::Candidate> StreamRaces::with_touches(const Work& work) const {
    for (const auto& touch : work.touches) {
        const auto earlier = unordered_touch(work.at, [&](const Touch& each) { return conflict(each, touch); });
        if (!earlier) continue;
        const auto base = std::max(touch.bytes.base, earlier->bytes.base);
        const Extent both{base, std::min(touch.bytes.end(), earlier->bytes.end()) - base};
        return Candidate{race_over(both, touch, side_of(*earlier), side_of(touch)), earlier->at.moment};
    }
    return std::nullopt;
}

// Chunks of one buffer go to several streams rightly, and each launch may be given the buffer's start. So a pointer is
// not enough.
std::optional<Ground> StreamRaces::ground_against(const LoggedLaunch& launch, const Work& work,
                                                  const Touch& touch) const {
    const Arguments arguments{*launch.kernel->parameters, launch.arguments};
    const bool points = points_into(arguments, touch.reach, true);
    const auto has_no_other_writer = [&] {
        const auto is_written_by_itself = [&](const Touch& each) {
            return each.deed == Deed::writes && each.reach.overlaps(touch.reach);
        };
        if (touch.deed == Deed::writes || std::ranges::any_of(work.touches, is_written_by_itself)) return false;
        const auto left = never_written(step_, work, touch.reach, {.only_ordered = true});
        return left && left->buffer.born <= launch.moment && left->ranges.front().size == touch.reach.size;
    };
    const bool is_cut_short = launch.arguments.size() < parameter_bytes(arguments.layout);
    const auto device = work.record ? work.record->device.index : std::nullopt;
    if ((points || is_cut_short) && device && work.at.stream.is_legacy() && touch.buffer.is_tensor &&
        launch.stream.stream == pytorch_stream(*device) && (points || has_no_other_writer()))
        return Ground::not_on_pytorchs_stream;
    if (touch.fills_its_buffer() && points_into(arguments, touch.reach, false)) return Ground::whole_buffer_written;
    return points && has_no_other_writer() ? std::optional{Ground::no_other_writer} : std::nullopt;
}

std::optional<StreamRaces::Candidate> StreamRaces::with_logged_launches(const Work& work) const {
    const auto& state = step_.state;
    std::optional<Candidate> found;
    int left = latest_launches;
    state.logs.newest_first([&](const LoggedLaunch& launch) {
        if (found || --left < 0) return false;
        if (launch.stream == work.at.stream || launch.moment >= work.at.moment ||
            state.order.is_before({launch.stream, launch.moment}, work.at.stream))
            return true;
        const auto record = record_of(state, launch);
        if (!record || !launch.kernel->parameters || has_footprints(step_, *record)) return true;
        for (const auto& touch : work.touches) {
            const auto ground = ground_against(launch, work, touch);
            if (!ground || !is_of_same_allocation(state, touch.bytes.base, launch.moment)) continue;
            const StreamRace::Side earlier{
                .kernel = demangled(record->kernel.symbol),
                .stream = to_text(launch.stream),
                .trace = launch.marking.trace ? launch.marking.trace : record->kernel.first_launch.load(),
                .is_traced = launch.marking.trace != nullptr};
            found = {race_over(touch.bytes, touch, earlier, side_of(touch)), launch.moment, record};
            found->race.ground = *ground;
            return false;
        }
        return true;
    });
    return found;
}

bool StreamRaces::report(const Work& work, Candidate& candidate) {
    constexpr std::size_t most_judged = 4096;
    auto& [race, since, unread] = candidate;
    const std::pair sites{race.earlier.trace, race.later.trace};
    std::unique_lock lock{mutex_};
    if (const auto known = judged_.find(sites); known != judged_.end()) {
        const auto& findings = known->second;
        lock.unlock();
        if (!findings.empty()) step_.journal.add(findings);
        return true;
    }
    if (judged_.size() == most_judged) return true;
    lock.unlock();

    // A library's kernel that waits for others is no more to be accused than the user's.
    const bool is_own = unread && subject_of(step_, *unread).is_own;
    std::vector<Finding> findings;
    race.caller = caller_in(race.later.trace);
    if (!step_.state.has_unseen_work && !may_be_ordered_by_flags(step_, since, is_own ? &unread->kernel : nullptr))
        findings = step_.reporter.report({stream_race(race, step_.reporter.locate())}, work.about(), race.later.trace);
    lock.lock();
    judged_.emplace(sites, std::move(findings));
    return true;
}

bool StreamRaces::judge(const Work& work, bool reads_logs) {
    std::optional<Candidate> found;
    if (step_.state.order.has_several()) {
        found = with_touches(work);
        if (!found && reads_logs) found = with_logged_launches(work);
    }
    for (auto touch = work.touches.rbegin(); work.record && touch != work.touches.rend(); ++touch)
        launched_.add(*touch);
    return found && report(work, *found);
}

void StreamRaces::judge_by_arguments(const Work& work) {
    const auto earlier = unordered_touch(work.at, [&](const Touch& each) {
        return each.fills_its_buffer() && points_into(work.arguments, each.reach, false);
    });
    if (!earlier) return;
    const StreamRace::Side later{.kernel = demangled(work.record->kernel.symbol),
                                 .stream = to_text(work.at.stream),
                                 .trace = work.trace ? work.trace : step_.state.tracer.here(work.handle)};
    auto nameless = *earlier;
    nameless.access.reset();
    Candidate candidate{race_over(earlier->reach, nameless, side_of(*earlier), later), earlier->at.moment, work.record};
    candidate.race.ground = Ground::whole_buffer_written;
    report(work, candidate);
}

}  // namespace launchcheck
