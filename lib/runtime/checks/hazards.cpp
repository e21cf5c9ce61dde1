#include "runtime/checks/hazards.h"

#include <algorithm>

#include "driver/launch_call.h"
#include "frameworks/cupy.h"
#include "frameworks/pytorch.h"
#include "model/symbol.h"
#include "runtime/checks/dry_runs.h"

namespace launchcheck {
namespace {

using Ground = StreamRace::Ground;

// How far a search goes back. They bound its cost for each copy.
constexpr int latest_accesses = 512;
constexpr int latest_conflicts = 32;
constexpr int latest_launches = 256;

constexpr const char* unseen_order =
    "work on two streams touches the same bytes, and only a host function, a graph or a wait for a value may order it, "
    "so a race there is not checked";

constexpr const char* order_by_flags =
    "work on two streams touches the same bytes, and only a kernel's flags in memory may order it, so a race there is "
    "not checked";

// A read beside an atomic operation is no race, since a program may watch a counter grow. Two writes of what may be one
// value do no harm.
bool conflict(const MemoryAccess& one, const MemoryAccess& other) {
    if (!one.bytes.overlaps(other.bytes)) return false;
    if (one.access_kind == other.access_kind) return one.access_kind == AccessKind::writes && one.value != other.value;
    return one.access_kind == AccessKind::writes || other.access_kind == AccessKind::writes;
}

// A large struct holds leftovers, among them the very pointers that the program has just used.
bool points_into(const Arguments& arguments, Extent bytes, bool trusts_large_structs) {
    return std::ranges::any_of(arguments.words(), [&](const Arguments::Word& word) {
        return bytes.holds(word.value) && (trusts_large_structs || !word.is_in_large_struct());
    });
}

StreamRace::Side side_of(const MemoryAccess& access) {
    StreamRace::Side side{access.kind, {}, to_text(access.at.stream), access.access_kind, {}, access.trace};
    if (access.by_kernel) side.kernel = demangled(access.by_kernel->symbol);
    if (access.by_kernel) side.sample = access.by_kernel->sample;
    return side;
}

// `named` gives the buffer its name.
StreamRace race_over(Extent bytes, const MemoryAccess& named, StreamRace::Side earlier, StreamRace::Side later) {
    const auto& buffer = named.buffer;
    return {std::move(earlier),
            std::move(later),
            {bytes.base - buffer.base, bytes.size},
            named.by_kernel
                ? named.by_kernel->memory
                : format("{} of {}", buffer.is_tensor ? "a tensor" : "an allocation", counted(buffer.size, "byte"))};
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

void add_site(Finding& finding, std::string text, const Site& site) {
    if (const auto place = site.python ? site.python : site.location())
        finding.related.push_back({std::move(text), place});
}

}  // namespace

template <class Conflicts>
std::optional<MemoryAccess> StreamRaces::unordered_access(Position later, const Conflicts& conflicts) const {
    const auto& state = check_.state;
    std::optional<MemoryAccess> found;
    for (const auto* accesses : {&state.transfers, &launched_}) {
        int left = latest_accesses;
        int conflicts_left = latest_conflicts;
        accesses->newest_first([&](const MemoryAccess& each) {
            if (found || --left < 0) return false;
            if (each.at.stream == later.stream || each.at.moment >= later.moment || !conflicts(each)) return true;
            const auto order = state.order.order_of(each.at, later.stream);
            if (order != StreamOrder::Order::known && is_of_same_allocation(state, each.bytes.base, each.at.moment)) {
                if (order == StreamOrder::Order::none) found = each;
                if (order == StreamOrder::Order::by_unseen_wait) check_.journal.add_blind_spot(unseen_order);
            }
            return --conflicts_left > 0;
        });
    }
    return found;
}

std::optional<StreamRaces::Candidate> StreamRaces::with_accesses(const Work& work) const {
    for (const auto& access : work.accesses) {
        const auto earlier =
            unordered_access(work.at, [&](const MemoryAccess& each) { return conflict(each, access); });
        if (!earlier) continue;
        const auto base = std::max(access.bytes.base, earlier->bytes.base);
        const Extent both{base, std::min(access.bytes.end(), earlier->bytes.end()) - base};
        return Candidate{race_over(both, access, side_of(*earlier), side_of(access)), earlier->at.moment};
    }
    return std::nullopt;
}

// Chunks of one buffer go to several streams rightly, and each launch may be given the buffer's start. So a pointer is
// not enough.
std::optional<Ground> StreamRaces::ground_against(const LoggedLaunch& launch, const Work& work,
                                                  const MemoryAccess& access) const {
    const Arguments arguments{*launch.kernel->parameters, launch.arguments};
    const bool points = points_into(arguments, access.reach, true);
    const auto has_no_other_writer = [&] {
        const auto is_written_by_itself = [&](const MemoryAccess& each) {
            return each.access_kind == AccessKind::writes && each.reach.overlaps(access.reach);
        };
        if (access.access_kind == AccessKind::writes || std::ranges::any_of(work.accesses, is_written_by_itself))
            return false;
        const auto left = never_written(check_, work, access.reach, {.only_ordered = true});
        return left && left->buffer.born <= launch.moment && left->ranges.front().size == access.reach.size;
    };
    const bool is_cut_short = launch.arguments.size() < parameter_bytes(arguments.layout);
    const auto device = work.record ? work.record->device.index : std::nullopt;
    if ((points || is_cut_short) && device && work.at.stream.is_legacy() && access.buffer.is_tensor &&
        launch.stream.stream == pytorch_stream(*device) && (points || has_no_other_writer()))
        return Ground::not_on_pytorchs_stream;
    if (access.fills_its_buffer() && points_into(arguments, access.reach, false)) return Ground::whole_buffer_written;
    return points && has_no_other_writer() ? std::optional{Ground::no_other_writer} : std::nullopt;
}

std::optional<StreamRaces::Candidate> StreamRaces::with_logged_launches(const Work& work) const {
    const auto& state = check_.state;
    std::optional<Candidate> found;
    int left = latest_launches;
    state.logs.newest_first([&](const LoggedLaunch& launch) {
        if (found || --left < 0) return false;
        if (launch.stream == work.at.stream || launch.moment >= work.at.moment ||
            state.order.is_before({launch.stream, launch.moment}, work.at.stream))
            return true;
        const auto record = record_of(state, launch);
        if (!record || !launch.kernel->parameters || has_footprints(*record)) return true;
        for (const auto& access : work.accesses) {
            const auto ground = ground_against(launch, work, access);
            if (!ground || !is_of_same_allocation(state, access.bytes.base, launch.moment)) continue;
            const StreamRace::Side earlier{
                .kernel = demangled(record->kernel.symbol),
                .stream = to_text(launch.stream),
                .trace = launch.marking.trace ? launch.marking.trace : record->kernel.first_launch.load(),
                .is_traced = launch.marking.trace != nullptr};
            found = {race_over(access.bytes, access, earlier, side_of(access)), launch.moment, record};
            found->race.ground = *ground;
            return false;
        }
        return true;
    });
    return found;
}

bool StreamRaces::report(const Work& work, Candidate& candidate, bool is_site_due) {
    constexpr std::size_t most_judged = 4096;
    auto& [race, since, unread] = candidate;
    const std::pair sites{race.earlier.trace, race.later.trace};
    std::unique_lock lock{mutex_};
    const auto known = judged_.find(sites);
    if (known != judged_.end() && !known->second.empty()) {
        const auto& findings = known->second;
        lock.unlock();
        check_.journal.add(findings);
        return true;
    }
    // An excuse holds only for the work that it was found for, but looking for one reads all logs.
    if (known != judged_.end() ? !is_site_due : judged_.size() == most_judged) return true;
    lock.unlock();

    // A library's kernel that waits for others is no more to be accused than the user's.
    const bool is_own = unread && identity_of(check_, *unread).is_own;
    std::vector<Finding> findings;
    race.caller = caller_in(race.later.trace);
    if (!check_.state.has_unseen_work && !may_be_ordered_by_flags(check_, since, is_own ? &unread->kernel : nullptr))
        findings =
            check_.reporter.report({stream_race(race, check_.reporter.locate())}, work.about(), race.later.trace);
    if (findings.empty() && !check_.state.has_unseen_work) check_.journal.add_blind_spot(order_by_flags);
    lock.lock();
    if (auto& kept = judged_[sites]; kept.empty()) kept = std::move(findings);
    return true;
}

bool StreamRaces::judge(const Work& work, bool is_site_due) {
    std::optional<Candidate> found;
    if (check_.state.order.has_several()) {
        found = with_accesses(work);
        if (!found && is_site_due) found = with_logged_launches(work);
    }
    for (auto access = work.accesses.rbegin(); work.record && access != work.accesses.rend(); ++access)
        launched_.add(*access);
    return found && report(work, *found, is_site_due);
}

void StreamRaces::judge_by_arguments(const Work& work) {
    const auto earlier = unordered_access(work.at, [&](const MemoryAccess& each) {
        return each.fills_its_buffer() && points_into(work.arguments, each.reach, false);
    });
    if (!earlier) return;
    const StreamRace::Side later{.kernel = demangled(work.record->kernel.symbol),
                                 .stream = to_text(work.at.stream),
                                 .trace = work.trace ? work.trace : check_.state.tracer.here(work.handle)};
    auto nameless = *earlier;
    nameless.by_kernel.reset();
    Candidate candidate{race_over(earlier->reach, nameless, side_of(*earlier), later), earlier->at.moment, work.record};
    candidate.race.ground = Ground::whole_buffer_written;
    report(work, candidate, true);
}

void UnwrittenReads::report_short(const ShortLaunch& launch, const Work& reader, const MemoryAccess& read) const {
    const auto& cached = *launch.work.cached;
    auto outcome = explain_undone(cached.snapshot, *cached.footprint.undone);
    const auto name = read.by_kernel ? demangled(read.by_kernel->symbol) : "";
    add_site(outcome.findings.front(),
             format("{} reads the bytes that were left unwritten here.", read.by_kernel ? base_name(name) : "A copy"),
             check_.reporter.locate()(reader.trace ? reader.trace : check_.state.tracer.here(), name));
    check_.reporter.report(std::move(outcome.findings), {}, launch.work.trace);
}

// Only the first read of a short launch's bytes is judged.
bool UnwrittenReads::reads_undone(const Work& work) {
    for (const auto& read : work.accesses) {
        const auto is_read = [&](const MemoryAccess& end) {
            return read.access_kind != AccessKind::writes && read.bytes.overlaps(end.bytes);
        };
        std::unique_lock lock{mutex_};
        const auto found = std::ranges::find_if(
            short_, [&](const ShortLaunch& each) { return std::ranges::any_of(each.undone, is_read); });
        if (found == short_.end()) continue;
        const auto launch = std::move(*found);
        short_.erase(found);
        has_short_ = !short_.empty();
        lock.unlock();

        const auto& given = launch.work;
        const auto is_a_repeat = [&](const LoggedLaunch& other) {
            return other.handle == given.handle && other.launch.grid == given.launch.grid &&
                   other.launch.block == given.launch.block && given.arguments.has_same_values(other.arguments);
        };
        const auto bytes = std::ranges::find_if(launch.undone, is_read)->bytes;
        const auto left = never_written(check_, work, bytes, {.passes_over = is_a_repeat});
        if (!left || left->buffer.born > given.at.moment) continue;
        report_short(launch, work, read);
        return true;
    }
    return false;
}

bool UnwrittenReads::reads_unwritten(const Work& work, const AccessRange& range) const {
    auto& searches = work.record->searches_left;
    if (range.access_kind == AccessKind::writes || searches <= 0) return false;
    const auto left = never_written(check_, work, reach_of(range, work.arguments));
    if (!left) return false;
    --searches;
    auto snapshot = work.cached->snapshot;
    give_arguments(check_.state, snapshot, work.arguments);
    const CheckUnderWay under_way{check_.journal.counts(), snapshot.kernel.symbol};
    auto findings = find_unwritten_read(snapshot, *left).findings;
    if (findings.empty() || !check_.state.order.is_followed(work.at.stream) ||
        may_be_ordered_by_flags(check_, work.at.moment, &work.record->kernel))
        return false;
    auto& finding = findings.front();
    const auto& locate = check_.reporter.locate();
    if (left->filled)
        add_site(finding, format("Only the first {} were filled, here.", counted(*left->filled, "byte")),
                 locate(left->filled_at, ""));
    add_site(finding, "The buffer was allocated here.", locate(left->buffer.trace, ""));
    check_.reporter.report(std::move(findings), {}, work.trace);
    return true;
}

void UnwrittenReads::keep_if_short(const Work& work) {
    constexpr std::size_t most_kept = 64;
    const auto& undone = work.cached->footprint.undone;
    if (!undone || work.node) return;
    ShortLaunch launch{work, ends_of(undone->range, "", work.arguments, check_.state.memory)};
    if (launch.undone.empty()) return;
    const std::scoped_lock lock{mutex_};
    std::erase_if(short_, [&](const ShortLaunch& each) {
        return each.undone.front().bytes.base == launch.undone.front().bytes.base;
    });
    short_.push_front(std::move(launch));
    if (short_.size() > most_kept) short_.pop_back();
    has_short_ = true;
}

void UnwrittenReads::judge(const Work& work) {
    if ((has_short_ && reads_undone(work)) || !work.cached) return;
    for (const auto& range : work.cached->footprint.ranges) {
        if (reads_unwritten(work, range)) return;
    }
    keep_if_short(work);
}

// Bytes that another stream may still be writing are not also reported as unwritten.
void BetweenLaunches::judge(const Work& work, bool is_site_due) {
    if (!races_.judge(work, is_site_due)) reads_.judge(work);
}

void BetweenLaunches::judge_kernel(Work work, bool is_site_due) {
    for (const auto& range : work.cached->footprint.ranges) {
        for (auto& access : ends_of(range, work.record->kernel.symbol, work.arguments, state.memory)) {
            access.at = work.at;
            access.trace = work.trace;
            work.accesses.push_back(std::move(access));
        }
    }
    judge(work, is_site_due);
}

void BetweenLaunches::on(const event::Transferred& transfer) {
    if (transfer.accesses.empty()) return;
    const Work work{transfer.accesses.front().at, transfer.accesses.front().trace, transfer.accesses};
    if (transfer.is_calm) return reads_.judge(work);
    const bool is_site_due = state.order.has_several() && sampler.is_due(work.trace);
    judge(work, is_site_due);
    if (is_site_due && !transfer.may_tell_host) sampler.compare_next_launches();
}

void BetweenLaunches::on(const event::KernelAccepted& accepted) {
    const bool follows_closely = sampler.compares_next_launch();
    const auto& record = accepted.record;
    if (!accepted.at || !record) return;
    const bool is_chosen = has_footprints(*record) && (accepted.was_dry_run || sampler.is_among_first(record->samples));
    if (!follows_closely && !is_chosen) return;

    const auto& call = accepted.attempt.call;
    Work work{.at = *accepted.at,
              .handle = call.handle,
              .record = record,
              .launch = call.launch,
              .arguments = arguments_of(call, accepted.known->kernel)};
    if (!has_footprints(*record)) return races_.judge_by_arguments(work);
    work.cached = cached_footprint_for(*record, work.launch, work.arguments);
    if (!work.cached) return;
    work.trace = state.tracer.here(call.handle);
    const bool is_site_due = state.order.has_several() && sampler.is_due(work.trace);
    judge_kernel(std::move(work), is_site_due);
    if (is_site_due) sampler.compare_next_launches();
}

void BetweenLaunches::on(const event::ReplayAccepted& accepted) {
    const auto* handle = accepted.attempt.call.handle;
    const bool follows_closely = sampler.compares_next_launch();
    if (!accepted.at || (!follows_closely && !accepted.is_changed) || state.executables.other_nodes_of(handle).signal)
        return;
    const auto* trace = state.tracer.here(handle);
    const auto* device = sampler.is_due(trace) ? state.gpus.current_device() : nullptr;
    if (!device) return;
    auto graph = state.executables.kernels_of(handle);
    std::erase_if(graph, [](const GraphKernel& each) { return !each.enabled; });
    for (const auto& node : graph) {
        Work work{.at = *accepted.at,
                  .trace = trace,
                  .handle = handle,
                  .record = node.origin.kernel->on(*device),
                  .launch = node.launch,
                  .arguments = node.arguments,
                  .node = node.node,
                  .graph = graph};
        work.cached = cached_footprint_for(*work.record, work.launch, work.arguments);
        if (work.cached) {
            judge_kernel(std::move(work), true);
        } else if (follows_closely && !has_footprints(*work.record)) {
            races_.judge_by_arguments(work);
        }
    }
}

}  // namespace launchcheck
