#include "runtime/checks/dry_runs.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <set>
#include <utility>

#include "model/catalogue.h"
#include "model/symbol.h"
#include "runtime/checks/footprints.h"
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

void keep_foreseen(KernelRecord& record, const Launch& launch, const Foreseen& foreseen) {
    constexpr std::size_t most_shapes = 64;
    if (foreseen.fault.empty() && foreseen.hang.empty()) return;
    auto& shared = record.of_architecture;
    const std::scoped_lock lock{shared.mutex};
    if (shared.foreseen.size() == most_shapes) shared.foreseen.clear();
    shared.foreseen[{launch.grid, launch.block}] = foreseen;
}

void show_allocation(const State& state, const MemoryMap& memory, Outcome& outcome) {
    const auto allocation = memory.live_at(outcome.overrun->base);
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

Trace trace_of(const Work& work) {
    if (work.trace) return *work.trace;
    return work.details && work.details->trace ? *work.details->trace : Trace{};
}

}  // namespace

void DryRunCheck::introduce(KernelRecord& record) {
    if (record.samples.has_begun) return;
    const auto& identity = record.identity();
    const auto& program = identity.code->program;
    sampler_.begin(record.samples, {identity.name, identity.is_dry_run() && settings.dry_runs != DryRuns::off,
                                    program ? &*program : nullptr});
}

// The entry takes along any news of the kernel's counts.
void DryRunCheck::add_counted(KernelRecord& record, KernelCoverage entry) {
    if (const auto news = sampler_.news_of(record.samples.counter, false)) {
        entry.launches = news->launches;
        entry.launches_checked = news->launches_checked;
    }
    add_coverage(*this, record.identity(), std::move(entry));
}

// With the bounds as the sampler saw them.
Snapshot DryRunCheck::snapshot_of(KernelRecord& record, const LaunchFacts& facts, const Arguments& arguments,
                                  const Sampler::Choice& choice) const {
    Snapshot snapshot{record.identity().code, facts.launch, facts.kernel, facts.device, arguments.bytes};
    for (const auto& pointer : choice.pointers) snapshot.buffers.push_back(pointer.bounds);
    snapshot.allocations = memory_.all_bounds();
    snapshot.most_steps = *choice.steps;
    return snapshot;
}

// Under --gpu-checks the GPU vouches for the bounds, but for those shared accesses that are left to the dry run.
KernelCoverage DryRunCheck::coverage_after(KernelRecord& record, const Snapshot& snapshot,
                                           const Outcome& outcome) const {
    auto coverage = outcome.coverage(sampler_.asker());
    if (!settings.has_gpu_checks()) {
        if (!outcome.gap) coverage.bounds = bounds_coverage(gap_for_pool(memory_, snapshot.buffers));
        if (coverage.bounds.remedy.starts_with("--gpu-checks") && record.identity().is_own && loses_pointers(record))
            coverage.bounds.remedy = bounds_coverage(Gap{Reason::gpu_pointer_from_memory}).remedy;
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

// Dry-runs a launch that the sampler has chosen, and keeps what that teaches.
Outcome DryRunCheck::run_chosen(KernelRecord& record, const Snapshot& snapshot, const Arguments& arguments,
                                const Sampler::Choice& choice, bool has_memory_changed) {
    const auto start = std::chrono::steady_clock::now();
    const auto& identity = record.identity();
    auto outcome = [&] {
        const CheckUnderWay under_way{journal.counts(), snapshot.kernel.symbol};
        return dry_run(snapshot);
    }();
    if (has_memory_changed) excuse_base_pointer(outcome);
    keep_foreseen(record, snapshot.launch, outcome.foreseen);
    if (outcome.overrun) show_allocation(state, memory_, outcome);
    sampler_.learn(record.samples, choice, snapshot, outcome);
    const auto is_note = [](const Finding& each) { return each.severity == Severity::note; };
    std::erase_if(outcome.findings, [&](const Finding& each) {
        return identity.is_own ? is_note(each) && std::exchange(record.has_note, true)
                               : each.severity != Severity::error;
    });
    if (!identity.is_own) outcome.left_undone.reset();
    // A mistake within a launch comes before any between launches.
    if (identity.is_own && std::ranges::all_of(outcome.findings, is_note))
        cache_footprint(record, snapshot, arguments, outcome.footprint);
    if (identity.obstacle) return outcome;
    if (identity.is_own) {
        add_counted(record, coverage_after(record, snapshot, outcome));
    } else if (!record.of_architecture.was_dry_run.exchange(true)) {
        journal.counts().add(&Totals::other_kernels_dry_run);
    }
    if (log.is_on()) {
        const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
        const auto name = demangled(record.kernel.symbol);
        log("dry run: {} with {} gave {} in {} of {} steps, and took {:.2f} ms", name, to_text(snapshot.launch),
            counted(outcome.findings.size(), "finding"), outcome.steps, snapshot.most_steps, time.count());
        if (const auto coverage = outcome.coverage(sampler_.asker()); coverage.is_gap())
            log("dry run: {} was not followed to its end: {}", name, coverage.overall().reason);
    }
    return outcome;
}

// For a kernel that no dry run can follow.
void DryRunCheck::account_for_obstacle(KernelRecord& record) {
    const auto& identity = record.identity();
    if (!identity.is_own) return;
    auto coverage = coverage_with(identity.obstacle.value_or(Gap{Reason::dry_runs_off}));
    // With no obstacle, its code was read for --gpu-checks.
    if (!identity.obstacle) coverage.bounds.checked = Checked::partly;
    if (!identity.obstacle && !leaves_shared_accesses(record)) coverage.bounds = {};
    // Then its machine code is patched, and that check answers for the bounds.
    if (identity.obstacle && settings.gpu_checks == GpuChecksOf::all) coverage.bounds = {};
    add_counted(record, std::move(coverage));
}

void DryRunCheck::try_fixes(std::vector<Finding>& findings, const FreshFacts& facts, const Arguments& arguments,
                            GivenValues given) {
    auto& record = *facts.record;
    introduce(record);
    const auto choice = sampler_.choose(record.samples, {facts.launch, arguments, Sampler::Offer::Kind::refused});
    if (!choice.steps) return;
    auto snapshot = snapshot_of(record, facts.view(), arguments, choice);
    snapshot.given = std::move(given);
    const CheckUnderWay under_way{journal.counts(), snapshot.kernel.symbol};
    auto outcome = dry_run_fixes(snapshot, findings);
    sampler_.learn(record.samples, choice, snapshot, outcome);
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
    unrun_.push_back(std::move(found));
    if (unrun_.size() > most_unrun) unrun_.pop_front();
}

void DryRunCheck::judge_waiting(const Work& next) {
    const GivenLaunch given{next.record->kernel.symbol, next.launch, next.arguments, next.record->identity().is_own};
    for (auto entry = waiting_.begin(); entry != waiting_.end();) {
        auto& [last, buffer, launches_left] = entry->second;
        const bool is_taken_up = is_continuation(given, {last.symbol, last.launch, last.arguments}, buffer);
        const bool is_over = entry->first == next.at.stream || is_taken_up || --launches_left == 0;
        if (is_over && !is_taken_up) deliver(std::move(last));
        entry = is_over ? waiting_.erase(entry) : std::next(entry);
    }
}

void DryRunCheck::deliver_outcome(const Work& work, Outcome outcome) {
    if (outcome.findings.empty()) return;
    const auto* details = work.details;
    if (details && details->heed) details->heed(outcome.for_gpu_checks);
    Found found{
        std::move(outcome.findings),        trace_of(work), work.record->kernel.symbol, work.launch, work.arguments,
        !details || !details->awaits_replay};
    if (outcome.left_undone) {
        const auto too_small = std::ranges::find(found.findings, rule::grid_too_small.id, &Finding::rule);
        Waiting waiting{found, *outcome.left_undone};
        waiting.found.findings = {*too_small};
        found.findings.erase(too_small);
        waiting_.insert_or_assign(work.at.stream, std::move(waiting));
    }
    deliver(std::move(found));
}

// By the time of its dry run, the launch that followed this one is no longer known. So nothing is said of work that it
// left undone, nor of an access that the GPU has checked by then.
void DryRunCheck::hold(const Work& work, Sampler::Choice choice) {
    auto run = [this, record = work.record, known = work.known, launch = work.launch, arguments = work.arguments,
                is_instrumented = work.details && work.details->is_instrumented, memory = memory_.digest(),
                trace = work.trace](const Sampler::Choice& due) {
        const auto kernel = record->as_launched(launch, *known);
        const auto snapshot = snapshot_of(*record, {launch, kernel, record->device}, arguments, due);
        auto outcome = run_chosen(*record, snapshot, arguments, due, memory_.digest() != memory);
        if (is_instrumented && outcome.for_gpu_checks.has_bad_access) return;
        std::erase_if(outcome.findings, [](const Finding& each) { return each.rule == rule::grid_too_small.id; });
        reporter.report(std::move(outcome.findings), {}, or_unknown(trace));
    };
    sampler_.hold(work.record->samples, std::move(choice), std::move(run));
}

void DryRunCheck::on_launch(const Work& work) {
    using enum Sampler::Offer::Kind;
    auto& record = *work.record;
    const auto& identity = record.identity();
    const auto* details = work.details;
    introduce(record);
    if (!work.launch.graph_node) judge_waiting(work);
    Sampler::Offer offer{work.launch, work.arguments, details && details->is_node ? node : launch, {}, work.digest};
    auto given = details && details->python ? details->python->placed(work.arguments) : GivenValues{};
    if (details && details->python && identity.is_own) offer.layouts = given.digest();
    auto choice = sampler_.choose(record.samples, offer);
    if (choice.steps) {
        const auto kernel = record.as_launched(work.launch, *work.known);
        auto snapshot = snapshot_of(record, {work.launch, kernel, record.device}, work.arguments, choice);
        snapshot.given = std::move(given);
        deliver_outcome(work, run_chosen(record, snapshot, work.arguments, choice));
    } else if (choice.opens_a_gap) {
        // The GPU vouches for the bounds, unless it leaves some shared accesses to the dry run.
        const bool hides_bounds = settings.has_gpu_checks() && leaves_shared_accesses(record);
        const auto gap = hides_bounds ? std::optional{Gap{Reason::passed_over, {}, "a launch was"}} : std::nullopt;
        add_counted(record, {.bounds = bounds_coverage(gap)});
    }
    if (choice.is_hardest) hold(work, std::move(choice));
    if ((identity.obstacle || !record.samples.is_dry_run) && !std::exchange(record.is_accounted_for, true))
        account_for_obstacle(record);
}

void DryRunCheck::on_first_replay(const void* executable) {
    const auto runs_now = [&](const Found& found) {
        return state.executables.runs(executable, [&](const GraphKernel& node) { return found.is_of(node); });
    };
    for (auto& [stream, waiting] : waiting_) waiting.found.has_run = waiting.found.has_run || runs_now(waiting.found);
    for (auto found = unrun_.begin(); found != unrun_.end();) {
        const bool runs = runs_now(*found);
        if (runs) reporter.report(found->findings, {}, &found->trace);
        found = runs ? unrun_.erase(found) : std::next(found);
    }
}

void DryRunCheck::publish_counts(bool is_end) {
    for (auto counter = sampler_.counters(); counter > 0; --counter) {
        if (const auto news = sampler_.news_of(counter, is_end)) journal.add_coverage(*news);
    }
}

void DryRunCheck::deliver_all(bool is_end) {
    sampler_.run_held(true);
    for (auto& [stream, waiting] : std::exchange(waiting_, {})) deliver(std::move(waiting.found));
    publish_counts(is_end);
}

}  // namespace launchcheck
