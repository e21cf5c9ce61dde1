#include "dryrun/snapshot.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "dryrun/dry_run.h"
#include "dryrun/rules/rules.h"
#include "limits/check.h"
#include "limits/effective.h"
#include "limits/table.h"
#include "model/catalogue.h"
#include "model/symbol.h"
#include "ptx/dependence.h"

namespace launchcheck {
namespace {

Launch in_blocks(const LaunchFacts& facts) {
    auto launch = facts.launch;
    launch.grid = grid_in_blocks(facts);
    launch.block = effective_block(facts);
    launch.cluster = effective_cluster(facts);
    return launch;
}

// Whether the launch stays within its buffers, and leaves nothing undone.
bool is_complete(const ptx::DryRun& run) {
    return !run.footprint.undone && std::ranges::none_of(run.mistakes, [](const ptx::Mistake& each) {
        return each.is_out_of_bounds() || each.missing;
    });
}

bool is_overrun(const ptx::Mistake& mistake) {
    const auto kind = mistake.witness.kind;
    return kind == Witness::Kind::buffer_overrun || kind == Witness::Kind::buffer_overrun_into_another;
}

class Checker {
public:
    Checker(const Snapshot& snapshot, Outcome& outcome, std::span<const BufferData> data = {})
        : snapshot_{snapshot}, outcome_{outcome}, data_{data} {}

    ptx::Scene scene_for(const Launch& launch) const {
        const auto find = [this](std::uint64_t address) -> std::optional<Extent> {
            for (const auto buffer : snapshot_.buffers) {
                if (buffer.holds(address)) return buffer;
            }
            const auto* other = snapshot_.allocations ? snapshot_.allocations->holder_of(address) : nullptr;
            return other ? std::optional{*other} : std::nullopt;
        };
        return {.program = *code_.program,
                .launch = in_blocks({launch, facts_.kernel, facts_.device}),
                .arguments = snapshot_.arguments,
                .unknown_parameters = snapshot_.unknown_arguments,
                .find_allocation = find,
                .arrays = snapshot_.given.arrays,
                .kernel = demangled(snapshot_.kernel.symbol),
                .language = code_.writing().language,
                .skips_iterations = snapshot_.skips_iterations,
                .data = data_,
                .maps = snapshot_.maps};
    }

    ptx::DryRun dry_run(const Launch& launch) {
        if (!code_.program) return {};
        auto run = ptx::dry_run(scene_for(launch), snapshot_.most_steps);
        outcome_.steps += run.steps;
        return run;
    }

    std::optional<Finding> unused(const Launch& launch) const {
        // In a cluster, a block can tell itself from the others by its rank, which machine code reads for shared memory
        // too.
        if (!code_.axis_use || effective_cluster({launch, facts_.kernel, facts_.device})) return std::nullopt;
        return ptx::unused_dimension(*code_.axis_use, launch, code_.writing().language);
    }

    bool is_legal(const Launch& launch) const { return !breaks_a_rule({launch, facts_.kernel, facts_.device}); }

    // The launch is offered only if it is legal, and the same mistake does not show in it.
    void offer(Finding& finding, const ptx::Mistake& mistake) {
        const auto& witness = mistake.witness;
        auto launch = facts_.launch;
        if (mistake.missing) launch.grid[mistake.missing->axis] += mistake.missing->count;
        if (witness.kind == Witness::Kind::dynamic_shared_overrun && witness.offset >= 0)
            launch.shared = witness.offset + witness.bytes;
        if (launch == facts_.launch || !is_legal(launch)) return;
        const auto is_in_the_way = [&](const ptx::Mistake& each) {
            return each.is_out_of_bounds() ||
                   (each.missing && mistake.missing && each.missing->axis == mistake.missing->axis);
        };
        if (std::ranges::none_of(dry_run(launch).mistakes, is_in_the_way)) finding.fix->launch = launch;
    }

    bool does_all(const Launch& launch) { return is_legal(launch) && is_complete(dry_run(launch)); }

    // For a repair that has shrunk the block and grown the grid, where an added block makes this overrun. A kernel
    // with a block for each row needs no more blocks. It is known by what a further halving of the block leaves alone.
    std::optional<Fix> with_the_old_grid(const Launch& grown, const Witness& overrun) {
        auto kept = grown;
        kept.grid = facts_.launch.grid;
        auto halved = kept;
        for (const auto axis : axes) {
            if (grown.grid[axis] != kept.grid[axis]) halved.block[axis] /= 2;
        }
        if (halved == kept || !is_legal(halved) || !is_legal(kept)) return std::nullopt;
        const auto whole = dry_run(kept);
        const auto& ranges = whole.footprint.ranges;
        const auto reach = [](const AccessRange& each) {
            return std::tuple{each.pointer, each.access_kind, each.lowest.distance, each.highest.distance};
        };
        if (is_complete(whole) && !whole.gap && !ranges.empty() &&
            std::ranges::equal(ranges, dry_run(halved).footprint.ranges, {}, reach, reach)) {
            return Fix{format("Launch with {}. The grid stays as it is, since a block of this kernel reaches the same "
                              "bytes with fewer threads.",
                              to_text(kept)),
                       kept};
        }
        const auto is_the_same = [&](const ptx::Mistake& each) {
            return is_overrun(each) && each.witness.offset == overrun.offset && each.witness.thread == overrun.thread;
        };
        halved.grid = grown.grid;
        if (std::ranges::any_of(whole.mistakes, is_overrun) ||
            std::ranges::none_of(dry_run(halved).mistakes, is_the_same))
            return std::nullopt;
        return Fix{format("Launch with {}, and let each thread loop over its share of the block's data. A block's part "
                          "of the data does not depend on its size, so more blocks would run past the buffer.",
                          to_text(kept)),
                   kept};
    }

    // A grid of 0, where the low half of a count of over 32 bits fills no block, and the kernel needs the whole count.
    void blame_narrowed_count(Finding& finding) {
        const auto repaired = *finding.fix->launch;
        const auto& given = facts_.launch;
        const auto* axis = std::ranges::find_if(axes, [&](Axis each) { return given.grid[each] == 0; });
        if (axis == axes.end() || !code_.program) return;
        const auto side = repaired.block[*axis];
        for (const auto count : ptx::integer_arguments(scene_for(repaired))) {
            const auto low = count & UINT32_MAX;
            if (count == low || low >= side) continue;
            auto enough = repaired;
            enough.grid[*axis] = to_dimension(divide_up(count, side));
            auto fewer = enough;
            --fewer.grid[*axis];
            if (!does_all(enough) || does_all(fewer)) continue;
            finding.notes.front() =
                format("The kernel is given a count of {}, which wraps to {} in 32 bits.", count, low);
            finding.fix = {format("Calculate the grid in 64 bits: {}, not 0.", counted(enough.grid[*axis], "block")),
                           enough};
            return;
        }
    }

    void offer_swap(Finding& finding) const {
        auto swapped = facts_.launch;
        std::swap(swapped.grid, swapped.block);
        if (!is_legal(swapped) || unused(swapped)) return;
        finding.notes.emplace_back("Grid and block look swapped: with the two exchanged, the kernel uses every axis.");
        finding.fix = {format("Launch with {}.", to_text(swapped)), swapped};
    }

private:
    const Snapshot& snapshot_;
    const LaunchFacts facts_ = snapshot_.facts();
    const KernelCode& code_ = *snapshot_.code;
    Outcome& outcome_;
    std::span<const BufferData> data_;
};

// A kernel that mistakes an argument's type or layout often overruns it, and a bounds check would only hide that.
void refer_overruns_to_their_cause(Outcome& outcome) {
    auto& findings = outcome.findings;
    const auto cause = std::ranges::find_if(findings, [](const Finding& each) {
        return each.rule == rule::argument_type.id || each.rule == rule::tensor_layout.id;
    });
    if (cause == findings.end()) return;
    outcome.for_gpu_checks.overrun_fix = format("First mend the likely cause: {}.", cause->message);
    for (auto& finding : findings) {
        if (finding.rule == rule::buffer_overrun.id) finding.fix = {outcome.for_gpu_checks.overrun_fix};
    }
}

Outcome attributed(Outcome outcome, const Snapshot& snapshot) {
    for (auto& finding : outcome.findings)
        attribute(finding, {snapshot.kernel.symbol, snapshot.launch, &snapshot.device});
    return outcome;
}

Outcome run_once(const Snapshot& snapshot, std::span<const BufferData> data) {
    Outcome outcome;
    Checker checker{snapshot, outcome, data};
    auto run = checker.dry_run(snapshot.launch);
    outcome.gap = run.gap;
    outcome.race_gap = run.race_gap;
    outcome.footprint = std::move(run.footprint);
    outcome.needed_values = run.needed_values;
    outcome.blocks = snapshot.code->program ? grid_in_blocks(snapshot.facts()).volume() : 0;
    outcome.had_data = !data.empty();
    outcome.blocks_run = std::min(run.blocks, outcome.blocks);
    if (snapshot.code->program && !snapshot.given.scalars.empty()) {
        auto wrong = ptx::wrong_scalars(checker.scene_for(snapshot.launch), snapshot.given.scalars);
        if (wrong) outcome.findings.push_back(std::move(*wrong));
    }
    const auto unused = run.is_idle ? std::nullopt : checker.unused(snapshot.launch);
    if (unused) checker.offer_swap(outcome.findings.emplace_back(*unused));
    for (const auto& mistake : run.mistakes) {
        const auto& witness = mistake.witness;
        // Threads that do the same work also access the same bytes.
        if (unused && (mistake.breaks(rule::shared_race) || mistake.breaks(rule::global_race))) {
            outcome.race_gap = {Reason::race_after_finding, witness.location};
            continue;
        }
        checker.offer(outcome.findings.emplace_back(mistake.finding), mistake);
        if (mistake.missing) outcome.left_undone = witness.buffer;
        const auto& finding = outcome.findings.back();
        if (finding.rule == rule::buffer_overrun.id && witness.pointer && !witness.excess)
            outcome.overrun = witness.buffer;
        if (finding.rule == rule::buffer_overrun.id) outcome.overrun_pointer = witness.pointer;
        const bool may_hang = finding.rule == rule::warp_mask.id || finding.rule == rule::divergent_barrier.id ||
                              finding.rule == rule::mbarrier.id;
        if (outcome.foreseen.hang.empty() && may_hang && finding.severity != Severity::note)
            outcome.foreseen.hang = finding.message;
        const bool is_bad_access = finding.severity == Severity::error &&
                                   (mistake.is_out_of_bounds() || witness.kind == Witness::Kind::misaligned_access);
        if (outcome.foreseen.fault.empty() && (is_bad_access || mistake.breaks(rule::index_overflow)))
            outcome.foreseen.fault = finding.message;
        if (is_bad_access) outcome.for_gpu_checks.has_bad_access = true;
        if (witness.kind == Witness::Kind::padding_read) outcome.for_gpu_checks.unused_reads = mistake.unused_reads;
    }
    if (outcome.foreseen.hang.empty() && run.gap && run.gap->reason == Reason::endless_loop) {
        const auto& line = run.gap->location;
        outcome.foreseen.hang =
            format("a thread enters a loop{} that has no way out", line ? format(", on line {},", *line->line) : "");
    }
    refer_overruns_to_their_cause(outcome);
    return attributed(std::move(outcome), snapshot);
}

}  // namespace

bool Outcome::needs_data() const {
    constexpr std::array by_values{Reason::branch_on_data, Reason::race_atomic, Reason::race_unknown_values};
    const bool has_gap =
        gap ? gap->reason != Reason::out_of_steps : race_gap && std::ranges::count(by_values, race_gap->reason) != 0;
    return has_gap && std::ranges::count(findings, Severity::error, &Finding::severity) == 0;
}

KernelCoverage Outcome::coverage(Asker asker) const {
    auto of_bounds = gap;
    if (!gap && had_data && blocks_run < blocks && asker != Asker::usual_run)
        of_bounds = {Reason::some_blocks, {}, format("{} of {}", blocks_run, counted(blocks, "block"))};
    return {"", bounds_coverage(of_bounds, asker), race_coverage(of_bounds ? of_bounds : race_gap, asker)};
}

Outcome dry_run(const Snapshot& snapshot) {
    auto first = run_once(snapshot, {});
    if (snapshot.data.empty() || !first.needs_data()) return first;
    std::set<std::string> rules;
    for (const auto& each : first.findings) rules.insert(each.rule);
    auto second = dry_run_with_data(snapshot, rules);
    second.findings.insert(second.findings.begin(), first.findings.begin(), first.findings.end());
    return second;
}

Outcome dry_run_with_data(const Snapshot& snapshot, const std::set<std::string>& known) {
    auto outcome = run_once(snapshot, snapshot.data);
    std::erase_if(outcome.findings,
                  [&](const Finding& each) { return each.severity != Severity::error && known.contains(each.rule); });
    return outcome;
}

Outcome dry_run_fixes(const Snapshot& snapshot, std::vector<Finding> findings) {
    Outcome outcome{std::move(findings)};
    Checker checker{snapshot, outcome};
    for (auto& finding : outcome.findings) {
        if (!finding.fix || !finding.fix->launch || finding.fix->launch == snapshot.launch) continue;
        if (finding.rule == rule::zero_dimension.id) checker.blame_narrowed_count(finding);
        for (const auto& mistake : checker.dry_run(*finding.fix->launch).mistakes) {
            if (!is_overrun(mistake)) continue;
            if (const auto kept = checker.with_the_old_grid(*finding.fix->launch, mistake.witness)) {
                finding.fix = kept;
                break;
            }
            const auto check = ptx::bounds_check_of(*snapshot.code->program, mistake.witness.instruction);
            finding.fix->text += format(
                " First {}: with this launch, {}.",
                check && check->exists ? "mend the kernel's bounds check or its buffer's size" : "add a bounds check",
                mistake.finding.message);
        }
    }
    return outcome;
}

Outcome find_unwritten_read(const Snapshot& snapshot, const Unwritten& unwritten) {
    Outcome outcome;
    const Checker checker{snapshot, outcome};
    const auto run = ptx::find_use(checker.scene_for(snapshot.launch), unwritten, snapshot.most_steps);
    outcome.steps = run.steps;
    for (const auto& mistake : run.mistakes) outcome.findings.push_back(mistake.finding);
    return attributed(std::move(outcome), snapshot);
}

Outcome explain_undone(const Snapshot& snapshot, const Undone& undone) {
    Outcome outcome;
    Checker checker{snapshot, outcome};
    auto exchanged = snapshot.launch;
    std::swap(exchanged.grid.x, exchanged.grid.y);
    auto larger = snapshot.launch;
    larger.grid[undone.axis] = undone.blocks;
    const bool is_exchanged = exchanged.grid[undone.axis] == undone.blocks && checker.does_all(exchanged);
    auto finding = ptx::undone_finding(undone, checker.scene_for(snapshot.launch), is_exchanged);
    if (is_exchanged || checker.does_all(larger)) finding.fix->launch = is_exchanged ? exchanged : larger;
    outcome.findings.push_back(std::move(finding));
    return attributed(std::move(outcome), snapshot);
}

}  // namespace launchcheck
