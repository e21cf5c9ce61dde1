#include "watch/checks/snapshots.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <set>

#include "check/gaps.h"
#include "driver/call_arguments.h"
#include "frameworks/python_launch.h"
#include "model/symbol.h"
#include "rules/catalogue.h"
#include "watch/checks/precedents.h"
#include "watch/checks/subjects.h"
#include "watch/checks/tried_launches.h"

namespace launchcheck {
namespace {

struct Visits {
    std::mutex mutex;
    TriedLaunches tried;
    std::set<std::uint64_t> exact;  // Digests of shapes, arguments and memory.
    Allowance::Request request;     // The last one.
    bool has_findings = false;
    std::atomic<bool> has_note = false;
    std::atomic<std::uint32_t> questions = 0;  // To Python.
    std::atomic<std::uint64_t> layouts = 0;    // The digest of its last answer.
};

// A refused launch does not stand for one that runs.
struct RefusedVisits : Visits {};

// Among the other kernels that were dry-run.
struct Counted {
    std::atomic<bool> is_done = false;
};

struct Choice {
    Novelty novelty = Novelty::none;
    bool nears_the_end = false;
    std::optional<std::uint64_t> steps;  // Nothing, unless it is to be run.
};

bool differs_at_all(const Step& step, Visits& visits, const Launch& launch, const Arguments& arguments) {
    constexpr std::size_t most_kept = 4096;
    // The same mistake may be made from another line, or by a node that does run.
    constexpr std::size_t most_after_a_finding = 8;
    const bool takes_all = step.settings.dry_runs == DryRuns::all;
    if (!takes_all && visits.has_findings && visits.exact.size() >= most_after_a_finding) return false;
    // Until then, only the latest is kept: the one that may give the first finding.
    if (visits.exact.size() == most_kept || (!takes_all && !visits.has_findings)) visits.exact.clear();
    Digest digest{step.state.memory.digest()};
    digest.add(shape_digest(nullptr, launch).value);
    digest.add(launch.graph_node ? 1 : 0);
    digest.add(arguments.bytes);
    digest.add(visits.layouts);
    return visits.exact.insert(digest.value).second && (takes_all || visits.has_findings);
}

Choice choose(const Step& step, Visits& visits, const KernelSubject& subject, const Launch& launch,
              const Arguments& given) {
    static const Arguments none;
    const auto& arguments = subject.code->program ? given : none;
    const std::scoped_lock lock{visits.mutex};
    auto verdict = visits.tried.judge(launch, arguments, step.state.memory, visits.layouts);
    Choice choice{verdict.novelty, verdict.nears_the_end};
    if (differs_at_all(step, visits, launch, arguments)) choice.novelty = std::max(choice.novelty, Novelty::slight);
    if (choice.novelty == Novelty::none) return choice;
    visits.request.novelty = choice.novelty;
    visits.request.is_own = subject.is_own;
    choice.steps = step.allowance.grant(visits.request);
    if (choice.steps) visits.tried.remember(std::move(verdict));
    return choice;
}

GivenValues ask_python(const KernelSubject& subject, Visits& visits, const Arguments& arguments) {
    if (!subject.is_from_python || !subject.code->program) return {};
    ++visits.questions;
    return python_launch(arguments).value_or(PythonLaunch{}).given;
}

void forebode(KernelRecord& record, const Launch& launch, const Foreseen& foreseen) {
    constexpr std::size_t most_shapes = 64;
    if (foreseen.fault.empty() && foreseen.hang.empty()) return;
    auto& [mutex, source, flow, by_shape, twin_would_help] = record.of_architecture.get<Forebodings>();
    const std::scoped_lock lock{mutex};
    if (by_shape.size() == most_shapes) by_shape.clear();
    by_shape[{launch.grid, launch.block}] = foreseen;
}

// True if one of the addresses lies in a buffer that the snapshot lacked.
bool add_buffers(const State& state, Snapshot& snapshot, const std::set<std::uint64_t>& addresses) {
    auto& buffers = snapshot.buffers;
    const auto before = buffers.size();
    for (const auto address : addresses) {
        if (std::ranges::any_of(buffers, [&](Extent each) { return each.holds(address); })) continue;
        if (const auto buffer = state.buffer_at(address)) buffers.push_back(*buffer);
    }
    return buffers.size() > before;
}

// A snapshot begins with the buffers that the arguments point into. An access beyond them is judged by what lies there,
// so a run that strays into another buffer is made again with that one too. Nothing, if that goes on for too long.
std::optional<Outcome> run_with_buffers(const Step& step, Snapshot& snapshot, const Arguments& arguments,
                                        const std::function<Outcome(const Snapshot&)>& run) {
    constexpr int most_rounds = 64;
    constexpr std::uint64_t most_budgets = 3;
    std::set<std::uint64_t> pointers;
    for (const auto& word : arguments.words()) pointers.insert(word.value);
    if (snapshot.code->program) add_buffers(step.state, snapshot, pointers);
    snapshot.arguments = arguments.bytes;
    const CheckUnderWay under_way{step.journal.counts(), snapshot.kernel.symbol};
    std::uint64_t spent = 0;
    for (int round = 0; round < most_rounds && spent < most_budgets * snapshot.most_steps; ++round) {
        auto outcome = run(snapshot);
        step.allowance.charge_run(outcome.steps);
        spent += outcome.steps;
        if (!add_buffers(step.state, snapshot, outcome.strays)) return outcome;
    }
    return std::nullopt;
}

void show_allocation(const Step& step, Outcome& outcome) {
    const auto allocation = step.state.memory.live_at(outcome.overrun->base);
    const auto site = allocation && allocation->trace ? step.state.sites.site_of(*allocation->trace, "") : Site{};
    auto& finding = *std::ranges::find(outcome.findings, rule::buffer_overrun.id, &Finding::rule);
    if (site.location()) finding.related.push_back({"The buffer was allocated here.", site.location()});
}

void note_outcome(Visits& visits, const Outcome& outcome, bool has_findings) {
    const std::scoped_lock lock{visits.mutex};
    visits.request.last_steps = outcome.steps;
    if (outcome.shortfall && outcome.shortfall->cause == Shortfall::Cause::out_of_steps) visits.request.ran_out = true;
    if (has_findings) visits.has_findings = true;
}

KernelCoverage coverage_after(const Step& step, const Snapshot& snapshot, const std::optional<Outcome>& outcome) {
    if (!outcome) return coverage_for(Gap::strayed);
    if (auto gap = outcome->shortfall ? std::nullopt : gap_for_pool(step.state, snapshot.buffers))
        return std::move(*gap);
    return coverage_for(*outcome, step.allowance.is_thorough() ? Asker::thorough_run : Asker::usual_run);
}

}  // namespace

std::optional<Outcome> dry_run_if_due(const Step& step, KernelRecord& record, const event::KernelAccepted& accepted,
                                      const Arguments& arguments) {
    const auto start = step.log.is_on() ? std::chrono::steady_clock::now() : std::chrono::steady_clock::time_point{};
    const auto& launch = accepted.attempt.call.launch;
    const auto& sighting = accepted.sighting;
    const auto& subject = subject_of(step, record);
    if (subject.obstacle && !record.is_settled) add_coverage(step, subject, *subject.obstacle);
    record.is_dry_run = subject.is_dry_run() && step.settings.dry_runs != DryRuns::off;
    record.is_settled = !record.is_dry_run || step.settings.dry_runs != DryRuns::all;
    if (sighting) step.allowance.earn(sighting->launches);
    if (!record.is_dry_run) return std::nullopt;
    // Otherwise its twin says how far it was checked.
    const bool gives_coverage = !subject.obstacle && !step.settings.gpu_checks;

    auto& visits = record.notes.get<Visits>();
    // Another type or layout makes a launch new, but asking takes many times as long as the launch.
    constexpr std::uint32_t most_questions = 256;
    const bool asks_first =
        subject.is_own && (visits.questions < most_questions || step.settings.dry_runs == DryRuns::all);
    auto given = asks_first ? ask_python(subject, visits, arguments) : GivenValues{};
    if (asks_first) visits.layouts = given.digest();
    const auto [novelty, nears_the_end, steps] = choose(step, visits, subject, launch, arguments);
    if (novelty == Novelty::none) return std::nullopt;
    if (!steps) {
        if (sighting) sighting->put_off();
        if (novelty != Novelty::slight && gives_coverage) add_coverage(step, subject, coverage_for(Gap::passed_over));
        return std::nullopt;
    }
    if (sighting && (nears_the_end || novelty == Novelty::first)) sighting->look_closer();

    Snapshot snapshot{subject.code, launch, record.as_launched(launch, *accepted.known), record.device};
    snapshot.most_steps = *steps;
    snapshot.given = asks_first ? std::move(given) : ask_python(subject, visits, arguments);
    auto outcome = run_with_buffers(step, snapshot, arguments, dry_run);
    if (outcome) forebode(record, launch, outcome->foreseen);
    if (outcome && outcome->overrun) show_allocation(step, *outcome);
    if (outcome && !subject.is_own) {
        std::erase_if(outcome->findings, [](const Finding& each) { return each.severity != Severity::error; });
        outcome->left_undone.reset();
    }
    if (outcome) {
        // A note is advice on the kernel's code, so one is enough.
        const auto is_note = [](const Finding& each) { return each.severity == Severity::note; };
        std::erase_if(outcome->findings,
                      [&](const Finding& each) { return is_note(each) && visits.has_note.exchange(true); });
        const bool has_findings = !std::ranges::all_of(outcome->findings, is_note);
        note_outcome(visits, *outcome, has_findings);
        // The mistake within a launch comes first.
        if (subject.is_own && !has_findings) add_precedent(record, snapshot, arguments, std::move(outcome->footprint));
    }
    if (subject.obstacle) return outcome;

    if (subject.is_own) {
        if (gives_coverage) add_coverage(step, subject, coverage_after(step, snapshot, outcome));
    } else if (!record.of_architecture.get<Counted>().is_done.exchange(true)) {
        step.journal.counts().add(&Totals::other_kernels_dry_run);
    }
    if (step.log.is_on()) {
        const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
        step.log("dry run: {} with {} {}, and took {:.2f} ms", demangled(record.kernel.symbol), to_text(launch),
                 outcome ? text("gave {} in {} of {} steps", counted(outcome->findings.size(), "finding"),
                                outcome->steps, *steps)
                         : "strayed into too many buffers to be judged",
                 time.count());
        if (const auto coverage = coverage_after(step, snapshot, outcome); coverage.is_gap())
            step.log("dry run: {} was not followed to its end: {}", demangled(record.kernel.symbol), coverage.reason);
    }
    return outcome;
}

std::optional<Outcome> dry_run_again(const Step& step, Snapshot snapshot, const Arguments& arguments,
                                     const std::function<Outcome(const Snapshot&)>& run) {
    snapshot.buffers.clear();
    for (auto& array : snapshot.given.arrays) array.address = arguments.word_at(array.parameter).value_or(0);
    return run_with_buffers(step, snapshot, arguments, run);
}

void try_fixes(const Step& step, std::vector<Finding>& findings, const LaunchCall& call, const FreshFacts& facts) {
    const auto& passing = facts.passing;
    const bool has_arguments = passing && !passing->null_in_list && (passing->in_list || passing->packed_bytes);
    if (step.settings.dry_runs == DryRuns::off || !facts.record || !has_arguments || findings.empty()) return;
    const auto& subject = subject_of(step, *facts.record);
    if (subject.obstacle) return;
    const auto arguments = arguments_of(call, facts.kernel);
    auto& visits = facts.record->notes.get<RefusedVisits>();
    const auto steps = choose(step, visits, subject, call.launch, arguments).steps;
    if (!steps) return;
    Snapshot snapshot{subject.code, facts.launch, facts.kernel, *facts.device};
    snapshot.most_steps = *steps;
    snapshot.given = ask_python(subject, visits, arguments);
    auto outcome = run_with_buffers(step, snapshot, arguments,
                                    [&](const Snapshot& each) { return dry_run_fixes(each, findings); });
    if (!outcome) return;
    note_outcome(visits, *outcome, true);
    findings = std::move(outcome->findings);
}

}  // namespace launchcheck
