#include "check/silent_check.h"

#include <algorithm>
#include <map>

#include "binary/image.h"
#include "binary/ptx.h"
#include "dryrun/liveness.h"
#include "dryrun/parser.h"
#include "dryrun/witnesses.h"
#include "model/symbol.h"
#include "rules/effective.h"
#include "rules/silent.h"
#include "rules/table.h"

namespace launchcheck {
namespace {

// A later major version may give an instruction that we know another meaning.
constexpr std::uint32_t newest_major_version = 9;

std::optional<ptx::Program> program_in(const Module& module, const Code& running, const std::string& symbol,
                                       std::uint64_t largest) {
    const auto text = ptx_of_running_code(module, running, largest);
    const auto version = ptx_version(text);
    return version && version->major <= newest_major_version ? ptx::parse_kernel(text, symbol) : std::nullopt;
}

Launch as_it_runs(const LaunchFacts& facts) {
    auto launch = facts.launch;
    launch.grid = grid_in_blocks(facts);
    launch.block = effective_block(facts);
    return launch;
}

class Checker {
public:
    Checker(const LaunchFacts& facts, const KernelCode& code, const GivenArguments& arguments)
        : facts_{facts}, code_{code}, arguments_{arguments} {}

    ptx::DryRun dry_run(const Launch& launch) {
        if (!code_.program) return {};
        const auto find = [&](std::uint64_t address) {
            const auto [entry, is_new] = allocations_.try_emplace(address);
            return is_new ? entry->second = arguments_.find_allocation(address) : entry->second;
        };
        return ptx::dry_run({*code_.program, as_it_runs({launch, facts_.kernel, facts_.device}), arguments_.bytes,
                             arguments_.unknown, find});
    }

    std::optional<Finding> unused(const Launch& launch) const {
        // In a cluster, a block can tell itself from the others by its rank, which machine code reads for shared memory
        // too.
        if (!code_.axis_use || effective_cluster({launch, facts_.kernel, facts_.device})) return std::nullopt;
        return unused_dimension(*code_.axis_use, launch);
    }

    bool is_legal(const Launch& launch) const { return !breaks_a_rule({launch, facts_.kernel, facts_.device}); }

    // The launch is offered only if it is legal, and the same mistake does not show in it.
    void offer(Finding& finding, const Witness& witness) {
        auto launch = facts_.launch;
        if (witness.kind == Witness::Kind::grid_too_small) ++launch.grid[witness.axis];
        if (witness.kind == Witness::Kind::dynamic_shared_overrun && witness.value >= 0)
            launch.shared = witness.value + witness.bytes;
        if (launch == facts_.launch || !is_legal(launch)) return;
        const auto others = dry_run(launch).witnesses;
        const auto is_harmless = [&](const Witness& each) {
            return each.kind > Witness::Kind::buffer_overrun_into_another &&
                   (each.kind != witness.kind || each.axis != witness.axis);
        };
        if (std::ranges::all_of(others, is_harmless)) finding.fix->launch = launch;
    }

    void offer_swap(Finding& finding) const {
        auto swapped = facts_.launch;
        std::swap(swapped.grid, swapped.block);
        if (!is_legal(swapped) || unused(swapped)) return;
        finding.notes.emplace_back("Grid and block look swapped: with the two exchanged, the kernel uses every axis.");
        finding.fix = {text("Launch with {}.", to_text(swapped)), swapped};
    }

private:
    const LaunchFacts& facts_;
    const KernelCode& code_;
    const GivenArguments& arguments_;
    std::map<std::uint64_t, std::optional<Extent>> allocations_;
};

}  // namespace

KernelCode kernel_code(Bytes image, const std::string& symbol, ComputeCapability device, std::uint64_t largest) {
    try {
        for (const auto& module : modules_of(image)) {
            const auto* running = code_for(module, device);
            if (!running) continue;
            if (auto program = program_in(module, *running, symbol, largest)) {
                const auto use = ptx::axis_use(*program);
                return {std::move(program), use};
            }
            const auto traits =
                running->target.is_ptx || running->size() > largest ? std::nullopt : traits_of(*running, symbol);
            if (traits) return {{}, traits->axis_use};
        }
    } catch (const InputError&) {
    }
    return {};
}

std::vector<SilentFinding> silent_findings(const LaunchFacts& facts, const KernelCode& code,
                                           const GivenArguments& arguments) {
    Checker checker{facts, code, arguments};
    const auto run = checker.dry_run(facts.launch);
    std::vector<SilentFinding> result;
    if (auto unused = run.is_idle ? std::nullopt : checker.unused(facts.launch)) {
        checker.offer_swap(*unused);
        result.push_back({*unused});
    }
    for (const auto& witness : run.witnesses) {
        auto& added = result.emplace_back(SilentFinding{witness_finding(witness, facts.launch)});
        checker.offer(added.finding, witness);
        if (witness.kind == Witness::Kind::grid_too_small) added.left_undone = witness.buffer;
    }
    for (auto& [finding, left_undone] : result) {
        finding.kernel = demangled(facts.kernel.symbol);
        finding.launch = facts.launch;
        finding.device = to_text(facts.device);
    }
    return result;
}

void check_fixes(std::vector<Finding>& findings, const LaunchFacts& facts, const KernelCode& code,
                 const GivenArguments& arguments) {
    Checker checker{facts, code, arguments};
    for (auto& finding : findings) {
        if (!finding.fix || !finding.fix->launch || finding.fix->launch == facts.launch) continue;
        for (const auto& witness : checker.dry_run(*finding.fix->launch).witnesses) {
            if (witness.kind != Witness::Kind::buffer_overrun &&
                witness.kind != Witness::Kind::buffer_overrun_into_another)
                continue;
            finding.fix->text += text(" First add a bounds check: with this launch, {}.",
                                      witness_finding(witness, *finding.fix->launch).message);
        }
    }
}

}  // namespace launchcheck
