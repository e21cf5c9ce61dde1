#include "runtime/checks/dry_runs.h"

#include <algorithm>
#include <utility>

#include "model/catalogue.h"
#include "model/symbol.h"
#include "runtime/checks/footprints.h"
#include "runtime/continuation.h"
#include "runtime/kernels/identity.h"

namespace launchcheck {
namespace {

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

bool is_note(const Finding& finding) { return finding.severity == Severity::note; }

bool is_of_bad_access(const Finding& finding) {
    constexpr std::array rules{rule::buffer_overrun, rule::shared_overrun, rule::misaligned_access};
    return std::ranges::count(rules, finding.rule, &RuleName::id) != 0;
}

bool awaits_data(const KernelRecord& record, const Outcome& outcome) {
    return record.data_sampler() && outcome.needs_data();
}

Outcome with_lack(Outcome outcome, std::string_view lack) {
    for (auto* gap : {&outcome.gap, &outcome.race_gap}) {
        if (*gap && (*gap)->is_for_lack_of_data()) (*gap)->detail = lack;
    }
    return outcome;
}

Trace trace_of(const Work& work) {
    if (work.trace) return *work.trace;
    return work.details && work.details->trace ? *work.details->trace : Trace{};
}

bool shares_allocation(const Arguments& arguments, const std::vector<Extent>& buffers) {
    std::map<std::uint64_t, std::uint64_t> pointers;  // By their allocation.
    return std::ranges::any_of(arguments.words(), [&](const Arguments::Word& word) {
        const auto buffer = std::ranges::find_if(buffers, [&](Extent each) { return each.holds(word.value); });
        return buffer != buffers.end() && !buffer->is_tensor && !word.is_in_large_struct() &&
               pointers.try_emplace(buffer->base, word.value).first->second != word.value;
    });
}

}  // namespace

void DryRunCheck::introduce(const std::shared_ptr<KernelRecord>& kernel) {
    auto& record = *kernel;
    if (!std::exchange(record.is_in_region, true)) in_region_.push_back(kernel);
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
        entry.blocks = news->blocks;
        entry.blocks_run = news->blocks_run;
    }
    add_coverage(*this, record.identity(), std::move(entry));
}

// With the bounds as the sampler saw them.
Snapshot DryRunCheck::snapshot_of(KernelRecord& record, const LaunchFacts& facts, const Arguments& arguments,
                                  const Sampler::Choice& choice) const {
    Snapshot snapshot{record.identity().code, facts.launch, facts.kernel, facts.device, arguments.bytes};
    for (const auto& pointer : choice.pointers) snapshot.buffers.push_back(pointer.bounds);
    snapshot.allocations = memory_.all_bounds();
    snapshot.maps = state.maps_among(arguments.bytes);
    snapshot.most_steps = *choice.steps;
    return snapshot;
}

// Under --gpu-checks the GPU vouches for the bounds, but for those shared accesses that are left to the dry run.
KernelCoverage DryRunCheck::coverage_after(KernelRecord& record, const std::vector<Extent>& buffers,
                                           const Outcome& outcome) const {
    auto coverage = outcome.coverage(sampler_.asker());
    if (!settings.has_gpu_checks()) {
        if (!coverage.bounds.is_gap()) coverage.bounds = bounds_coverage(gap_for_pool(memory_, buffers));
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

// Of other people's kernels, only errors are reported.
void DryRunCheck::keep_findings(KernelRecord& record, const Snapshot& snapshot, Outcome& outcome) {
    const auto& identity = record.identity();
    keep_foreseen(record, snapshot.launch, outcome.foreseen);
    if (outcome.overrun) show_allocation(state, memory_, outcome);
    std::erase_if(outcome.findings, [&](const Finding& each) {
        return identity.is_own ? is_note(each) && std::exchange(record.has_note, true)
                               : each.severity != Severity::error;
    });
    if (!identity.is_own) outcome.left_undone.reset();
    saver_.save(snapshot, outcome.findings);
}

void DryRunCheck::log_run(const Snapshot& snapshot, const Outcome& outcome,
                          std::chrono::steady_clock::time_point start) const {
    if (!log.is_on()) return;
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    const auto name = demangled(snapshot.kernel.symbol);
    log("dry run: {} with {}{} gave {} in {} of {} steps, and took {:.2f} ms", name, to_text(snapshot.launch),
        outcome.had_data ? format(" and its data, in {},", counted(outcome.blocks_run, "block")) : "",
        counted(outcome.findings.size(), "finding"), outcome.steps, snapshot.most_steps, time.count());
    if (const auto coverage = outcome.coverage(sampler_.asker()); coverage.is_gap())
        log("dry run: {} was not followed to its end: {}", name, coverage.overall().reason);
}

// Dry-runs a launch that the sampler has chosen, and keeps what that teaches. Gaps that data could close are left to
// the caller.
Outcome DryRunCheck::run_chosen(KernelRecord& record, const Snapshot& snapshot, const Arguments& arguments,
                                const Sampler::Choice& choice, bool has_memory_changed) {
    const auto start = std::chrono::steady_clock::now();
    const auto& identity = record.identity();
    auto outcome = [&] {
        const CheckUnderWay under_way{journal.counts(), snapshot.kernel.symbol};
        return dry_run(snapshot);
    }();
    if (has_memory_changed) excuse_base_pointer(outcome);
    sampler_.learn(record.samples, choice, snapshot, outcome);
    const bool needs_data = awaits_data(record, outcome);
    if (needs_data) {
        record.data.first_run = {.gap = outcome.gap, .race_gap = outcome.race_gap};
        for (const auto& each : outcome.findings) record.data.rules.insert(each.rule);
    }
    keep_findings(record, snapshot, outcome);
    // A mistake within a launch comes before any between launches.
    if (identity.is_own && std::ranges::all_of(outcome.findings, is_note))
        cache_footprint(record, snapshot, arguments, outcome.footprint);
    if (identity.obstacle) return outcome;
    if (!needs_data) sampler_.count_blocks(record.samples, outcome);
    if (identity.is_own) {
        auto coverage = coverage_after(record, snapshot.buffers, needs_data ? Outcome{} : outcome);
        coverage.shares_allocation = shares_allocation(arguments, snapshot.buffers);
        add_counted(record, std::move(coverage));
    } else if (!record.of_architecture.was_dry_run.exchange(true)) {
        journal.counts().add(&Totals::other_kernels_dry_run);
    }
    log_run(snapshot, outcome, start);
    return outcome;
}

void DryRunCheck::add_lack_of_data(KernelRecord& record, std::string_view lack) {
    if (!record.identity().is_own || std::exchange(record.data.has_gap, true)) return;
    add_counted(record, coverage_after(record, {}, with_lack(*record.data.first_run, lack)));
}

// False if the launch will have no dry run of its own with data.
bool DryRunCheck::ask_for_data(const Work& work, GivenValues given) {
    auto& record = *work.record;
    const bool is_node = work.details && work.details->is_node;
    if (!is_node && data_runs_.is_stood_for(work)) return false;
    if (const auto lack = data_runs_.lack_of(work)) {
        add_lack_of_data(record, *lack);
        return false;
    }
    Snapshot snapshot{record.identity().code, work.launch, record.as_launched(work.launch, *work.known), record.device};
    place_arguments(snapshot, work, state, memory_);
    snapshot.given = std::move(given);
    data_runs_.add(work, {.record = work.record,
                          .snapshot = std::move(snapshot),
                          .trace = trace_of(work),
                          .is_instrumented = work.details->is_instrumented});
    return true;
}

bool DryRunCheck::run_next_arrived(bool is_end) {
    const auto run = data_runs_.next(is_end);
    if (!run) return false;
    auto& record = *run->record;
    const auto& snapshot = run->snapshot;
    if (snapshot.data.empty()) {
        add_lack_of_data(record, run->lack);
        return true;
    }
    const auto start = std::chrono::steady_clock::now();
    auto outcome = [&] {
        const CheckUnderWay under_way{journal.counts(), snapshot.kernel.symbol};
        return with_lack(dry_run_with_data(snapshot, record.data.rules), run->lack);
    }();
    data_runs_.charge(*run, outcome.steps);
    sampler_.count_blocks(record.samples, outcome);
    // The GPU has checked the accesses by now.
    if (run->is_instrumented) std::erase_if(outcome.findings, is_of_bad_access);
    if (run->is_instrumented) outcome.overrun.reset();
    keep_findings(record, snapshot, outcome);
    if (record.identity().is_own) add_counted(record, coverage_after(record, snapshot.buffers, outcome));
    log_run(snapshot, outcome, start);
    reporter.report(std::move(outcome.findings), {}, &run->trace);
    return true;
}

void DryRunCheck::run_arrived(bool is_end) {
    while (run_next_arrived(is_end)) {
    }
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
    introduce(facts.record);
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
    found.region = sampler_.region();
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
        if (awaits_data(*record, outcome)) {
            sampler_.count_blocks(record->samples, outcome);
            add_lack_of_data(*record, DataCopy::not_chosen);
        }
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
    const bool is_first = !record.samples.has_begun;
    introduce(work.record);
    if (!work.launch.graph_node) judge_waiting(work);
    Sampler::Offer offer{work.launch, work.arguments, details && details->is_node ? node : launch, {}, work.digest};
    offer.is_paused = details && details->is_paused;
    auto given = details && details->python ? details->python->placed(work.arguments) : GivenValues{};
    if (details && details->python && identity.is_own) offer.layouts = given.digest();
    auto choice = sampler_.choose(record.samples, offer);
    if (choice.is_first_paused) add_counted(record, coverage_with({Reason::paused}));
    if (choice.steps) {
        const auto kernel = record.as_launched(work.launch, *work.known);
        auto snapshot = snapshot_of(record, {work.launch, kernel, record.device}, work.arguments, choice);
        snapshot.given = std::move(given);
        auto outcome = run_chosen(record, snapshot, work.arguments, choice);
        if (awaits_data(record, outcome)) {
            if (!ask_for_data(work, std::move(snapshot.given))) sampler_.count_blocks(record.samples, outcome);
        } else if (is_first && record.data_sampler() && !record.of_architecture.data_use.if_made()->gathers) {
            // Most branches on data guard nothing that could be wrong. A first launch is judged inside its call, so
            // this does not depend on timing.
            record.data_sampler()->rest();
        }
        deliver_outcome(work, std::move(outcome));
    } else if (record.data.first_run && !choice.is_paused) {
        ask_for_data(work, std::move(given));
    }
    if (choice.opens_a_gap) {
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

void DryRunCheck::deliver_all() {
    sampler_.run_held(true);
    for (auto& [stream, waiting] : std::exchange(waiting_, {})) deliver(std::move(waiting.found));
    publish_counts(true);
}

void DryRunCheck::end_region() {
    if (!unrun_.empty() && unrun_.back().region == sampler_.region())
        journal.add_blind_spot_of_region("a graph's node has a finding, which is reported only once the graph runs");
    sampler_.end_region();
    data_runs_.renew_steps();
    for (const auto& each : std::exchange(in_region_, {})) {
        const auto record = each.lock();
        if (!record) continue;
        record->is_in_region = false;
        sampler_.forget(record->samples);
        if (!record->identity().is_own) continue;
        record->is_accounted_for = record->has_note = false;
        record->searches_left = KernelRecord::most_searches;
        record->data = {.first_run = std::move(record->data.first_run)};
        if (auto* const sampler = record->data_sampler()) sampler->restart();
        if (auto* const* sampler = record->call_sampler.if_made(); sampler && *sampler) (*sampler)->restart();
    }
}

}  // namespace launchcheck
