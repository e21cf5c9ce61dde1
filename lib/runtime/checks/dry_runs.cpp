#include "runtime/checks/dry_runs.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <set>

#include "frameworks/python_launch.h"
#include "model/catalogue.h"
#include "model/symbol.h"
#include "runtime/checks/earlier_work.h"
#include "runtime/kernels/identity.h"

namespace launchcheck {
namespace {

struct GivenLaunch {
    const std::string& symbol;
    const Launch& launch;
    const Arguments& arguments;
    bool is_own = true;
};

// The pointers into the buffer, and the numbers that are small enough to be a place in it.
std::set<std::uint64_t> places_in(const Arguments& arguments, Extent buffer) {
    std::set<std::uint64_t> values;
    for (const auto& word : arguments.words()) {
        if (buffer.holds(word.value)) values.insert(word.value);
    }
    for (const auto [offset, size] : arguments.layout) {
        const std::uint64_t width = size == 8 ? 8 : 4;
        const auto end = std::min<std::uint64_t>(std::uint64_t{offset} + size, arguments.bytes.size());
        for (std::uint64_t at = offset; at + width <= end; at += width) {
            std::uint64_t count = 0;
            std::memcpy(&count, &arguments.bytes[at], width);
            if (count <= buffer.size) values.insert(count);
        }
    }
    return values;
}

// Whether a value is a pointer, lies at or past the end of the last grid, or is what that left of an earlier count.
bool tells_where(std::uint64_t value, const Launch& last, const std::set<std::uint64_t>& earlier) {
    return std::ranges::any_of(axes, [&](Axis axis) {
        const auto covered = std::uint64_t{last.grid[axis]} * last.block[axis];
        const auto leaves_it = [&](std::uint64_t count) { return count > value && (count - value) % covered == 0; };
        return last.block[axis] > 1 && (value >= covered || std::ranges::any_of(earlier, leaves_it));
    });
}

// Less than a block was left undone.
bool is_sized_for_a_tail(const Launch& next, const Launch& last) {
    const auto threads = [](const Launch& each) { return saturating_product(each.grid.volume(), each.block.volume()); };
    return next.grid.volume() == 1 || threads(next) < threads(last);
}

// Whether `next` may do what the grid of `last` left undone in the buffer, as the next iteration of a host loop or a
// tail kernel does. In doubt it may.
bool is_continuation(const GivenLaunch& next, const GivenLaunch& last, Extent buffer) {
    const auto now = places_in(next.arguments, buffer);
    if (std::ranges::none_of(now, [&](std::uint64_t value) { return buffer.holds(value); })) return false;
    const auto before = places_in(last.arguments, buffer);
    // The same kernel, or a tail kernel, may count in iterations or in blocks. So any new number may tell it where to
    // start.
    const bool takes_any_number = base_name(demangled(next.symbol)) == base_name(demangled(last.symbol)) ||
                                  is_sized_for_a_tail(next.launch, last.launch);
    return std::ranges::any_of(now, [&](std::uint64_t value) {
        // A library's kernel knows nothing of the grid before it. It is told where to start by a pointer alone.
        if (!next.is_own && !buffer.holds(value)) return false;
        return !before.contains(value) && (takes_any_number || tells_where(value, last.launch, before));
    });
}

// Hands the kernel to the sampler, if this is its first launch.
const KernelIdentity& introduced(const Check& check, KernelRecord& record) {
    const auto& identity = identity_of(check, record);
    const auto& program = identity.code->program;
    check.sampler.begin(record.samples,
                        {identity.name, identity.is_dry_run() && check.settings.dry_runs != DryRuns::off,
                         program ? &*program : nullptr, identity.is_from_python});
    return identity;
}

GivenValues ask_python(const KernelIdentity& identity, const Arguments& arguments) {
    if (!identity.is_from_python || !identity.code->program) return {};
    return python_launch(arguments).value_or(PythonLaunch{}).given;
}

// With the bounds as the sampler saw them, in the launch's call.
Snapshot snapshot_of(const State& state, const KernelIdentity& identity, const LaunchFacts& facts,
                     const Arguments& arguments, const Sampler::Choice& choice) {
    Snapshot snapshot{identity.code, facts.launch, facts.kernel, facts.device, arguments.bytes};
    for (const auto& pointer : choice.pointers) snapshot.buffers.push_back(pointer.bounds);
    snapshot.allocations = state.memory.all_bounds();
    snapshot.most_steps = *choice.steps;
    return snapshot;
}

// Under --gpu-checks the GPU vouches for the bounds, but for those shared accesses that are left to the dry run.
KernelCoverage coverage_after(const Check& check, KernelRecord& record, const Snapshot& snapshot,
                              const Outcome& outcome) {
    auto coverage = outcome.coverage(check.sampler.asker());
    if (!check.settings.gpu_checks) {
        if (!outcome.gap) coverage.bounds = bounds_coverage(gap_for_pool(check.state, snapshot.buffers));
        return coverage;
    }
    const auto& gap = outcome.gap;
    const bool is_cut_short = gap && (gap->reason == Reason::out_of_steps || gap->reason == Reason::stuck);
    if (!is_cut_short || !leaves_shared_accesses(record)) {
        coverage.bounds = {};
    } else if (coverage.bounds.remedy.starts_with("--gpu-checks")) {
        coverage.bounds.remedy = "compute-sanitizer would check its shared memory.";
    }
    return coverage;
}

void keep_foreseen(KernelRecord& record, const Launch& launch, const Foreseen& foreseen) {
    constexpr std::size_t most_shapes = 64;
    if (foreseen.fault.empty() && foreseen.hang.empty()) return;
    auto& shared = record.of_architecture;
    const std::scoped_lock lock{shared.mutex};
    if (shared.foreseen.size() == most_shapes) shared.foreseen.clear();
    shared.foreseen[{launch.grid, launch.block}] = foreseen;
}

void show_allocation(const State& state, Outcome& outcome) {
    const auto allocation = state.memory.live_at(outcome.overrun->base);
    const bool is_the_same = allocation && allocation->size == outcome.overrun->size && allocation->trace;
    const auto site = is_the_same ? state.sites.site_of(*allocation->trace, "") : Site{};
    auto& finding = *std::ranges::find(outcome.findings, rule::buffer_overrun.id, &Finding::rule);
    if (site.location()) finding.related.push_back({"The buffer was allocated here.", site.location()});
}

// A pointer with no access in its own buffer may be a base for offsets into another, which has been freed since.
void excuse_base_pointer(Outcome& outcome) {
    if (outcome.overrun_pointer && !outcome.footprint.reaches.contains(*outcome.overrun_pointer))
        outcome = {.gap = Gap{Reason::base_pointer}, .steps = outcome.steps};
}

// Dry-runs a launch that the sampler has chosen, and keeps what that teaches.
Outcome run_chosen(const Check& check, KernelRecord& record, const Snapshot& snapshot, const Arguments& arguments,
                   const Sampler::Choice& choice, bool has_memory_changed = false) {
    const auto start = std::chrono::steady_clock::now();
    const auto& identity = identity_of(check, record);
    auto outcome = [&] {
        const CheckUnderWay under_way{check.journal.counts(), snapshot.kernel.symbol};
        return dry_run(snapshot);
    }();
    if (has_memory_changed) excuse_base_pointer(outcome);
    keep_foreseen(record, snapshot.launch, outcome.foreseen);
    if (outcome.overrun) show_allocation(check.state, outcome);
    check.sampler.learn(record.samples, choice, snapshot, outcome);

    const auto is_note = [](const Finding& each) { return each.severity == Severity::note; };
    std::erase_if(outcome.findings, [&](const Finding& each) {
        return identity.is_own ? is_note(each) && record.has_note.exchange(true) : each.severity != Severity::error;
    });
    if (!identity.is_own) outcome.left_undone.reset();
    // A mistake within a launch comes before any between launches.
    if (identity.is_own && std::ranges::all_of(outcome.findings, is_note))
        cache_footprint(record, snapshot, arguments, outcome.footprint);
    if (identity.obstacle) return outcome;

    if (identity.is_own) {
        add_coverage(check, identity, coverage_after(check, record, snapshot, outcome), &record.samples);
    } else if (!record.of_architecture.was_dry_run.exchange(true)) {
        check.journal.counts().add(&Totals::other_kernels_dry_run);
    }
    if (check.log.is_on()) {
        const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
        const auto name = demangled(record.kernel.symbol);
        check.log("dry run: {} with {} gave {} in {} of {} steps, and took {:.2f} ms", name, to_text(snapshot.launch),
                  counted(outcome.findings.size(), "finding"), outcome.steps, snapshot.most_steps, time.count());
        if (const auto coverage = outcome.coverage(check.sampler.asker()); coverage.is_gap())
            check.log("dry run: {} was not followed to its end: {}", name, coverage.overall().reason);
    }
    return outcome;
}

// For an own kernel that no dry run can follow.
void account_for_obstacle(const Check& check, const KernelIdentity& identity, KernelRecord& record) {
    if (!identity.is_own) return;
    auto coverage = coverage_with(identity.obstacle.value_or(Gap{Reason::dry_runs_off}));
    // With no obstacle, its code was read for --gpu-checks.
    if (!identity.obstacle) coverage.bounds.checked = Checked::partly;
    if (!identity.obstacle && !leaves_shared_accesses(record)) coverage.bounds = {};
    add_coverage(check, identity, std::move(coverage), &record.samples);
}

}  // namespace

void give_arguments(const State& state, Snapshot& snapshot, const Arguments& arguments) {
    snapshot.arguments = arguments.bytes;
    snapshot.allocations = state.memory.all_bounds();
    snapshot.buffers.clear();
    for (const auto& word : arguments.words()) {
        if (const auto buffer = state.bounds_of(word.value)) snapshot.buffers.push_back(*buffer);
    }
    for (auto& array : snapshot.given.arrays) array.address = arguments.word_at(array.parameter).value_or(0);
}

void try_fixes(const Check& check, std::vector<Finding>& findings, const LaunchCall& call, const FreshFacts& facts) {
    const auto& passing = facts.passing;
    const bool has_arguments = passing && !passing->null_in_list && (passing->in_list || passing->packed_bytes);
    if (check.settings.dry_runs == DryRuns::off || !facts.record || !has_arguments || findings.empty()) return;
    const auto& identity = introduced(check, *facts.record);
    if (identity.obstacle) return;
    const auto arguments = arguments_of(call, facts.kernel);
    const auto choice =
        check.sampler.choose(facts.record->samples, {call.launch, arguments, Sampler::Offer::Kind::refused});
    if (!choice.steps) return;
    auto snapshot = snapshot_of(check.state, identity, facts.view(), arguments, choice);
    snapshot.given = ask_python(identity, arguments);
    const CheckUnderWay under_way{check.journal.counts(), snapshot.kernel.symbol};
    auto outcome = dry_run_fixes(snapshot, findings);
    check.sampler.learn(facts.record->samples, choice, snapshot, outcome);
    findings = std::move(outcome.findings);
}

bool DryRunCheck::Found::is_of(const GraphKernel& node) const {
    return launch.grid == node.launch.grid && launch.block == node.launch.block &&
           launch.granted_shared() == node.launch.granted_shared() && symbol == node.origin.kernel->symbol &&
           arguments.has_same_values(node.arguments.bytes);
}

void DryRunCheck::deliver(Found found) {
    constexpr std::size_t most_unrun = 1024;
    if (found.findings.empty()) return;
    if (found.has_run) {
        reporter.report(found.findings, {}, &found.trace);
        return;
    }
    const std::scoped_lock lock{mutex_};
    unrun_.push_back(std::move(found));
    if (unrun_.size() > most_unrun) unrun_.pop_front();
}

// Under the lock.
void DryRunCheck::count_waiting() {
    const bool is_waiting = !waiting_.empty();
    if (is_waiting_.exchange(is_waiting) != is_waiting) state.slow_path_holds += is_waiting ? 1 : -1;
}

void DryRunCheck::judge_waiting(const event::KernelAccepted& next, bool is_own) {
    const auto& call = next.attempt.call;
    const auto arguments = arguments_of(call, next.known->kernel);
    const auto stream = state.key_of(call.stream);
    std::vector<Found> due;
    std::unique_lock lock{mutex_};
    for (auto entry = waiting_.begin(); entry != waiting_.end();) {
        auto& waiting = entry->second;
        const auto& last = waiting.found;
        const bool is_taken_up = is_continuation({next.record->kernel.symbol, call.launch, arguments, is_own},
                                                 {last.symbol, last.launch, last.arguments}, waiting.buffer);
        const bool is_over = entry->first == stream || is_taken_up || --waiting.launches_left == 0;
        if (is_over && !is_taken_up) due.push_back(std::move(waiting.found));
        entry = is_over ? waiting_.erase(entry) : std::next(entry);
    }
    count_waiting();
    lock.unlock();
    for (auto& found : due) deliver(std::move(found));
}

void DryRunCheck::deliver_outcome(event::KernelAccepted& accepted, Outcome outcome, const Arguments& arguments) {
    const auto& attempt = accepted.attempt;
    accepted.was_dry_run = true;
    if (outcome.findings.empty()) return;
    accepted.for_gpu_checks = std::move(outcome.for_gpu_checks);

    // A graph that the program supplies for a capture may be the body of a condition, whose replays we cannot see.
    const bool awaits_replay = attempt.call.launch.graph_node ||
                               (attempt.capture.id != 0 && state.captures.is_into_own_graph(attempt.capture.id));
    Found found{std::move(outcome.findings), capture_trace(), accepted.record->kernel.symbol,
                attempt.call.launch,         arguments,       !awaits_replay};
    if (outcome.left_undone) {
        const auto too_small = std::ranges::find(found.findings, rule::grid_too_small.id, &Finding::rule);
        Waiting waiting{found, *outcome.left_undone};
        waiting.found.findings = {*too_small};
        found.findings.erase(too_small);
        const std::scoped_lock lock{mutex_};
        waiting_.insert_or_assign(state.key_of(attempt.call.stream), std::move(waiting));
        count_waiting();
    }
    deliver(std::move(found));
}

// By the time of its dry run, the launch that followed this one is no longer known. So nothing is said of work that it
// left undone, nor of an access that the GPU has checked by then.
void DryRunCheck::hold(const event::KernelAccepted& accepted, Sampler::Choice choice, Arguments arguments) {
    const auto& call = accepted.attempt.call;
    const bool is_instrumented = accepted.attempt.stand_in.has_value();
    auto run = [this, record = accepted.record, known = accepted.known, launch = call.launch, is_instrumented,
                memory = state.memory.digest(), arguments = std::move(arguments),
                trace = state.tracer.here(call.handle)](const Sampler::Choice& due) {
        const auto kernel = record->as_launched(launch, *known);
        const auto snapshot =
            snapshot_of(state, identity_of(*this, *record), {launch, kernel, record->device}, arguments, due);
        auto outcome = run_chosen(*this, *record, snapshot, arguments, due, state.memory.digest() != memory);
        if (is_instrumented && outcome.for_gpu_checks.has_bad_access) return;
        std::erase_if(outcome.findings, [](const Finding& each) { return each.rule == rule::grid_too_small.id; });
        static const Trace unknown;
        reporter.report(std::move(outcome.findings), {}, trace ? trace : &unknown);
    };
    sampler.hold(accepted.record->samples, std::move(choice), std::move(run));
}

void DryRunCheck::on(event::KernelAccepted& accepted) {
    const auto& call = accepted.attempt.call;
    if (!accepted.record) return;
    auto& record = *accepted.record;
    auto& samples = record.samples;
    const auto& known = *accepted.known;
    if (call.launch.graph_node && breaks_a_rule({call.launch, known.kernel, *known.device})) return;
    const auto& identity = introduced(*this, record);
    if (is_waiting_ && !call.launch.graph_node) judge_waiting(accepted, identity.is_own);

    const bool reads_layouts = sampler.needs_layouts(samples);
    const bool is_repeat = accepted.digest && accepted.log->samples.repeats_nearby(*accepted.digest);
    if (!samples.is_dry_run || (is_repeat && !reads_layouts)) {
        sampler.count_checked(samples);
    } else {
        auto arguments = arguments_of(call, known.kernel);
        auto given = reads_layouts ? ask_python(identity, arguments) : GivenValues{};
        Sampler::Offer offer{call.launch, arguments,
                             accepted.at ? Sampler::Offer::Kind::launch : Sampler::Offer::Kind::node};
        if (reads_layouts) offer.layouts = given.digest();
        std::array<Digest, 2> digests;
        if (accepted.digest) {
            offer.thread = &accepted.log->samples;
            offer.thread_launches = accepted.log->count();
            digests = {*accepted.digest, state.steering_digest(call, known, *accepted.digest)};
            offer.digests = digests;
        }
        auto choice = sampler.choose(samples, offer);
        if (choice.steps) {
            const auto kernel = record.as_launched(call.launch, known);
            auto snapshot = snapshot_of(state, identity, {call.launch, kernel, record.device}, arguments, choice);
            snapshot.given = reads_layouts ? std::move(given) : ask_python(identity, arguments);
            deliver_outcome(accepted, run_chosen(*this, record, snapshot, arguments, choice), arguments);
        } else if (choice.opens_a_gap) {
            // The GPU vouches for the bounds, unless it leaves some shared accesses to the dry run.
            const bool hides_bounds = settings.gpu_checks && leaves_shared_accesses(record);
            const auto gap = hides_bounds ? std::optional{Gap{Reason::passed_over, {}, "a launch was"}} : std::nullopt;
            add_coverage(*this, identity, {.bounds = bounds_coverage(gap)}, &samples);
        }
        if (choice.is_hardest) hold(accepted, std::move(choice), std::move(arguments));
    }
    if ((identity.obstacle || !samples.is_dry_run) && !record.is_accounted_for.exchange(true))
        account_for_obstacle(*this, identity, record);
}

void DryRunCheck::on(const event::ReplayAccepted& accepted) {
    if (!accepted.is_changed) return;
    const auto runs_now = [&](const Found& found) {
        return state.executables.runs(accepted.attempt.call.handle,
                                      [&](const GraphKernel& node) { return found.is_of(node); });
    };
    std::vector<Found> due;
    std::unique_lock lock{mutex_};
    for (auto& [stream, waiting] : waiting_) waiting.found.has_run = waiting.found.has_run || runs_now(waiting.found);
    for (auto found = unrun_.begin(); found != unrun_.end();) {
        const bool runs = runs_now(*found);
        if (runs) due.push_back(std::move(*found));
        found = runs ? unrun_.erase(found) : std::next(found);
    }
    lock.unlock();
    for (const auto& found : due) reporter.report(found.findings, {}, &found.trace);
}

void DryRunCheck::on(const event::Failure& failure) {
    if (is_fatal(failure.error)) sampler.run_held(true);
}

void DryRunCheck::publish_counts(bool is_end) {
    for (int counter = sampler.counters(); counter > 0; --counter) {
        const auto index = static_cast<std::uint16_t>(counter);
        if (auto news = sampler.news_of(index, state.logs.repeats_of(index), is_end)) journal.add_coverage(*news);
    }
}

void DryRunCheck::catch_up(bool is_end) {
    sampler.run_held(true);
    std::unique_lock lock{mutex_};
    auto due = std::exchange(waiting_, {});
    count_waiting();
    lock.unlock();
    for (auto& [stream, waiting] : due) deliver(std::move(waiting.found));
    publish_counts(is_end);
}

}  // namespace launchcheck
