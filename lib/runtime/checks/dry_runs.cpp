#include "runtime/checks/dry_runs.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <functional>
#include <iterator>
#include <mutex>
#include <set>
#include <utility>

#include "driver/launch_call.h"
#include "frameworks/python_launch.h"
#include "model/catalogue.h"
#include "model/symbol.h"
#include "runtime/checks/earlier_work.h"
#include "runtime/kernels/subjects.h"
#include "runtime/sampler.h"

namespace launchcheck {
namespace {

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

struct Visits {
    std::mutex mutex;
    TriedLaunches tried;
    std::set<std::uint64_t> exact;  // Digests of shapes, arguments and memory.
    Budget::Request request;        // The last one.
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

bool differs_at_all(const Check& check, Visits& visits, const Launch& launch, const Arguments& arguments) {
    constexpr std::size_t most_kept = 4096;
    // The same mistake may be made from another line, or by a node that does run.
    constexpr std::size_t most_after_a_finding = 8;
    const bool takes_all = check.settings.dry_runs == DryRuns::all;
    if (!takes_all && visits.has_findings && visits.exact.size() >= most_after_a_finding) return false;
    // Until then, only the latest is kept: the one that may give the first finding.
    if (visits.exact.size() == most_kept || (!takes_all && !visits.has_findings)) visits.exact.clear();
    Digest digest{check.state.memory.digest()};
    digest.add(shape_digest(nullptr, launch).value);
    digest.add(launch.graph_node ? 1 : 0);
    digest.add(arguments.bytes);
    digest.add(visits.layouts);
    return visits.exact.insert(digest.value).second && (takes_all || visits.has_findings);
}

Choice choose(const Check& check, Visits& visits, const KernelSubject& subject, const Launch& launch,
              const Arguments& given) {
    static const Arguments none;
    const auto& arguments = subject.code->program ? given : none;
    const std::scoped_lock lock{visits.mutex};
    auto verdict = visits.tried.judge(launch, arguments, check.state.memory, visits.layouts);
    Choice choice{verdict.novelty, verdict.nears_the_end};
    if (differs_at_all(check, visits, launch, arguments)) choice.novelty = std::max(choice.novelty, Novelty::slight);
    if (choice.novelty == Novelty::none) return choice;
    visits.request.novelty = choice.novelty;
    visits.request.is_own = subject.is_own;
    choice.steps = check.budget.grant(visits.request);
    if (choice.steps) visits.tried.remember(std::move(verdict));
    return choice;
}

GivenValues ask_python(const KernelSubject& subject, Visits& visits, const Arguments& arguments) {
    if (!subject.is_from_python || !subject.code->program) return {};
    ++visits.questions;
    return python_launch(arguments).value_or(PythonLaunch{}).given;
}

void add_fault_hints(KernelRecord& record, const Launch& launch, const Foreseen& foreseen) {
    constexpr std::size_t most_shapes = 64;
    if (foreseen.fault.empty() && foreseen.hang.empty()) return;
    auto& [mutex, source, flow, by_shape, gpu_checks_would_help] = record.of_architecture.get<FaultHints>();
    const std::scoped_lock lock{mutex};
    if (by_shape.size() == most_shapes) by_shape.clear();
    by_shape[{launch.grid, launch.block}] = foreseen;
}

std::optional<Outcome> run_with_buffers(const Check& check, Snapshot& snapshot, const Arguments& arguments,
                                        const std::function<Outcome(const Snapshot&)>& run) {
    for (const auto& word : arguments.words()) {
        const auto buffer = snapshot.code->program ? check.state.buffer_at(word.value) : std::nullopt;
        if (buffer) snapshot.buffers.push_back(*buffer);
    }
    snapshot.arguments = arguments.bytes;
    snapshot.allocations = check.state.memory.allocations();
    const CheckUnderWay under_way{check.journal.counts(), snapshot.kernel.symbol};
    auto outcome = run(snapshot);
    check.budget.charge_run(outcome.steps);
    return outcome;
}

void show_allocation(const Check& check, Outcome& outcome) {
    const auto allocation = check.state.memory.live_at(outcome.overrun->base);
    const auto site = allocation && allocation->trace ? check.state.sites.site_of(*allocation->trace, "") : Site{};
    auto& finding = *std::ranges::find(outcome.findings, rule::buffer_overrun.id, &Finding::rule);
    if (site.location()) finding.related.push_back({"The buffer was allocated here.", site.location()});
}

void note_outcome(Visits& visits, const Outcome& outcome, bool has_findings) {
    const std::scoped_lock lock{visits.mutex};
    visits.request.last_steps = outcome.steps;
    if (outcome.gap && outcome.gap->reason == Reason::out_of_steps) visits.request.ran_out = true;
    if (has_findings) visits.has_findings = true;
}

KernelCoverage coverage_after(const Check& check, const Snapshot& snapshot, const std::optional<Outcome>& outcome) {
    if (auto gap = outcome->gap ? std::nullopt : gap_for_pool(check.state, snapshot.buffers)) return std::move(*gap);
    return outcome->coverage(check.budget.is_thorough() ? Asker::thorough_run : Asker::usual_run);
}

}  // namespace

bool is_continuation(const GivenLaunch& next, const GivenLaunch& last, Extent buffer) {
    const auto now = places_in(next.arguments, buffer);
    if (std::ranges::none_of(now, [&](std::uint64_t value) { return buffer.holds(value); })) return false;
    const auto before = places_in(last.arguments, buffer);
    // These two may count in iterations or in blocks, so any new number may tell them where to start.
    const bool takes_any_number = base_name(demangled(next.symbol)) == base_name(demangled(last.symbol)) ||
                                  is_sized_for_a_tail(next.launch, last.launch);
    return std::ranges::any_of(now, [&](std::uint64_t value) {
        return !before.contains(value) && (takes_any_number || tells_where(value, last.launch, before));
    });
}

std::optional<Outcome> dry_run_if_due(const Check& check, KernelRecord& record, const event::KernelAccepted& accepted,
                                      const Arguments& arguments) {
    const auto start = check.log.is_on() ? std::chrono::steady_clock::now() : std::chrono::steady_clock::time_point{};
    const auto& launch = accepted.attempt.call.launch;
    const auto& sighting = accepted.sighting;
    const auto& subject = subject_of(check, record);
    if (subject.obstacle && !record.has_fast_path) add_coverage(check, subject, *subject.obstacle);
    record.is_dry_run = subject.is_dry_run() && check.settings.dry_runs != DryRuns::off;
    record.has_fast_path = !record.is_dry_run || check.settings.dry_runs != DryRuns::all;
    if (sighting) check.budget.earn(sighting->launches);
    if (!record.is_dry_run) return std::nullopt;
    // Otherwise its instrumented copy says how far it was checked.
    const bool gives_coverage = !subject.obstacle && !check.settings.gpu_checks;

    auto& visits = record.notes.get<Visits>();
    // Another type or layout makes a launch new, but asking takes many times as long as the launch.
    constexpr std::uint32_t most_questions = 256;
    const bool asks_first =
        subject.is_own && (visits.questions < most_questions || check.settings.dry_runs == DryRuns::all);
    auto given = asks_first ? ask_python(subject, visits, arguments) : GivenValues{};
    if (asks_first) visits.layouts = given.digest();
    const auto [novelty, nears_the_end, steps] = choose(check, visits, subject, launch, arguments);
    if (novelty == Novelty::none) return std::nullopt;
    if (!steps) {
        if (sighting) sighting->put_off();
        if (novelty != Novelty::slight && gives_coverage)
            add_coverage(check, subject, coverage_with({Reason::passed_over}));
        return std::nullopt;
    }
    if (sighting && (nears_the_end || novelty == Novelty::first)) sighting->look_closer();

    Snapshot snapshot{subject.code, launch, record.as_launched(launch, *accepted.known), record.device};
    snapshot.most_steps = *steps;
    snapshot.given = asks_first ? std::move(given) : ask_python(subject, visits, arguments);
    auto outcome = run_with_buffers(check, snapshot, arguments, dry_run);
    if (outcome) add_fault_hints(record, launch, outcome->foreseen);
    if (outcome && outcome->overrun) show_allocation(check, *outcome);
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
        if (subject.is_own && !has_findings)
            cache_footprint(record, snapshot, arguments, std::move(outcome->footprint));
    }
    if (subject.obstacle) return outcome;

    if (subject.is_own) {
        if (gives_coverage) add_coverage(check, subject, coverage_after(check, snapshot, outcome));
    } else if (!record.of_architecture.get<Counted>().is_done.exchange(true)) {
        check.journal.counts().add(&Totals::other_kernels_dry_run);
    }
    if (check.log.is_on()) {
        const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
        check.log("dry run: {} with {} {}, and took {:.2f} ms", demangled(record.kernel.symbol), to_text(launch),
                  outcome ? format("gave {} in {} of {} steps", counted(outcome->findings.size(), "finding"),
                                   outcome->steps, *steps)
                          : "strayed into too many buffers to be judged",
                  time.count());
        if (const auto coverage = coverage_after(check, snapshot, outcome); coverage.is_gap())
            check.log("dry run: {} was not followed to its end: {}", demangled(record.kernel.symbol),
                      coverage.overall().reason);
    }
    return outcome;
}

std::optional<Outcome> dry_run_again(const Check& check, Snapshot snapshot, const Arguments& arguments,
                                     const std::function<Outcome(const Snapshot&)>& run) {
    snapshot.buffers.clear();
    for (auto& array : snapshot.given.arrays) array.address = arguments.word_at(array.parameter).value_or(0);
    return run_with_buffers(check, snapshot, arguments, run);
}

void try_fixes(const Check& check, std::vector<Finding>& findings, const LaunchCall& call, const FreshFacts& facts) {
    const auto& passing = facts.passing;
    const bool has_arguments = passing && !passing->null_in_list && (passing->in_list || passing->packed_bytes);
    if (check.settings.dry_runs == DryRuns::off || !facts.record || !has_arguments || findings.empty()) return;
    const auto& subject = subject_of(check, *facts.record);
    if (subject.obstacle) return;
    const auto arguments = arguments_of(call, facts.kernel);
    auto& visits = facts.record->notes.get<RefusedVisits>();
    const auto steps = choose(check, visits, subject, call.launch, arguments).steps;
    if (!steps) return;
    Snapshot snapshot{subject.code, facts.launch, facts.kernel, *facts.device};
    snapshot.most_steps = *steps;
    snapshot.given = ask_python(subject, visits, arguments);
    auto outcome = run_with_buffers(check, snapshot, arguments,
                                    [&](const Snapshot& each) { return dry_run_fixes(each, findings); });
    if (!outcome) return;
    note_outcome(visits, *outcome, true);
    findings = std::move(outcome->findings);
}

bool DryRunCheck::Found::is_of(const std::string& its_symbol, const Launch& its_launch,
                               const Arguments& its_arguments) const {
    return launch.grid == its_launch.grid && launch.block == its_launch.block &&
           launch.granted_shared() == its_launch.granted_shared() && symbol == its_symbol &&
           arguments.has_same_values(its_arguments.bytes);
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
    if (is_waiting_.exchange(is_waiting) != is_waiting) slow_path_holds += is_waiting ? 1 : -1;
}

void DryRunCheck::settle_waiting(StreamKey stream, const GivenLaunch& next) {
    std::vector<Found> due;
    std::unique_lock lock{mutex_};
    for (auto entry = waiting_.begin(); entry != waiting_.end();) {
        auto& waiting = entry->second;
        const auto& last = waiting.found;
        const bool is_taken_up = is_continuation(next, {last.symbol, last.launch, last.arguments}, waiting.buffer);
        const bool is_over = entry->first == stream || is_taken_up || --waiting.patience == 0;
        if (is_over && !is_taken_up) due.push_back(std::move(waiting.found));
        entry = is_over ? waiting_.erase(entry) : std::next(entry);
    }
    count_waiting();
    lock.unlock();
    for (auto& found : due) deliver(std::move(found));
}

void DryRunCheck::on(event::KernelAccepted& accepted) {
    const auto& attempt = accepted.attempt;
    const auto& call = attempt.call;
    const auto* known = accepted.known;
    const bool is_node = call.launch.graph_node;
    if (!known) return;
    const bool is_unseen = accepted.sighting || is_node || attempt.capture.id != 0;
    if (known->has_fast_path && !(known->is_dry_run && is_unseen) && (is_node || !is_waiting_)) return;
    if (is_node && breaks_a_rule({call.launch, known->kernel, *known->device})) return;
    const auto record = accepted.record_in(state);
    if (!record) return;
    const bool may_be_new = known->is_dry_run && (!record->has_fast_path || is_unseen);
    const auto arguments = arguments_of(call, known->kernel);
    const auto stream = state.key_of(call.stream);
    if (is_waiting_) settle_waiting(stream, {record->kernel.symbol, call.launch, arguments});
    auto outcome = may_be_new ? dry_run_if_due(*this, *record, accepted, arguments) : std::nullopt;
    if (!outcome || outcome->findings.empty()) return;
    accepted.for_gpu_checks = std::move(outcome->for_gpu_checks);
    // A graph that the program supplies for a capture may be the body of a condition, whose replays we cannot see.
    const bool awaits_replay =
        is_node || (attempt.capture.id != 0 && state.captures.is_into_own_graph(attempt.capture.id));
    Found found{
        std::move(outcome->findings), capture_trace(), record->kernel.symbol, call.launch, arguments, !awaits_replay};
    if (outcome->left_undone) {
        const auto too_small = std::ranges::find(found.findings, rule::grid_too_small.id, &Finding::rule);
        Waiting waiting{found, *outcome->left_undone};
        waiting.found.findings = {*too_small};
        found.findings.erase(too_small);
        const std::scoped_lock lock{mutex_};
        waiting_.insert_or_assign(stream, std::move(waiting));
        count_waiting();
    }
    deliver(std::move(found));
}

void DryRunCheck::on(const event::ReplayAccepted& accepted) {
    if (!accepted.is_changed) return;
    const auto runs_now = [&](const Found& found) {
        return state.executables.runs(accepted.attempt.call.handle, [&](const GraphKernel& node) {
            return found.is_of(node.origin.kernel->symbol, node.launch, node.arguments);
        });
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

void DryRunCheck::on(const event::Pausing& /*pausing*/) {
    std::unique_lock lock{mutex_};
    auto due = std::exchange(waiting_, {});
    count_waiting();
    lock.unlock();
    for (auto& [stream, waiting] : due) deliver(std::move(waiting.found));
}

}  // namespace launchcheck
