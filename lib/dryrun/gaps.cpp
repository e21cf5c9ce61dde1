#include "dryrun/gaps.h"

#include <string>
#include <string_view>
#include <utility>

#include "model/symbol.h"
#include "model/text.h"

namespace launchcheck {
namespace {

constexpr std::string_view by_sanitizer = "compute-sanitizer would check it on the GPU.";
constexpr std::string_view by_gpu_checks = "--gpu-checks would check it.";
constexpr std::string_view by_more_steps =
    "--dry-run all or --require-checked allows more steps. --gpu-checks needs none.";

KernelCoverage gap_entry(Checked checked, std::string_view cause, std::string reason, std::string_view remedy) {
    return {"", checked, std::string{cause}, std::move(reason), std::string{remedy}};
}

KernelCoverage not_run(std::string_view cause, std::string reason, std::string_view remedy = by_sanitizer) {
    return gap_entry(Checked::no, cause, std::move(reason), remedy);
}

KernelCoverage partly_run(std::string_view cause, std::string reason, std::string_view remedy = by_sanitizer) {
    return gap_entry(Checked::partly, cause, std::move(reason), remedy);
}

KernelCoverage entry_for(const Shortfall& shortfall, Asker asker) {
    using enum Shortfall::Cause;
    const auto& detail = shortfall.detail;
    const auto by_arguments =
        asker == Asker::check ? "Give its value in --args: a number, or buffer:BYTES for a pointer." : by_sanitizer;
    const auto on_gpu = asker == Asker::check ? "launchcheck run --gpu-checks would check it." : by_gpu_checks;
    switch (shortfall.cause) {
        case index_from_data:
            return partly_run("index-from-data", "an index comes from memory or from floating point", on_gpu);
        case pointer_from_memory:
            return partly_run("pointer-from-memory", "a pointer comes from memory");
        case branch_on_data:
            return partly_run("branch-on-data", "a branch depends on data", on_gpu);
        case unknown_argument:
            return partly_run("unknown-argument", "an address or a branch depends on an argument that is not known",
                              by_arguments);
        case unknown_buffer:
            return partly_run("unknown-buffer", "an argument points into no known buffer", by_arguments);
        case unknown_instruction:
            return partly_run("unknown-instruction", format("the dry run does not know the instruction {}", detail));
        case unseen_call:
            return partly_run("unseen-call", detail.empty()
                                                 ? "it calls a function through a pointer"
                                                 : format("it calls {}, whose PTX is not at hand", demangled(detail)));
        case recursion:
            return partly_run("recursion", "a function calls itself");
        case trap:
            return partly_run("trap", "a thread fails an assertion or traps", "Mend the launch first.");
        case out_of_steps:
            return partly_run("out-of-steps", "the dry run ran out of steps",
                              asker == Asker::usual_run ? by_more_steps : on_gpu);
        case endless_loop:
            return partly_run("endless-loop", "a thread enters a loop that has no way out",
                              "Give the loop an end, unless the kernel is meant to run for ever.");
        case stuck:
            break;
    }
    return partly_run("stuck", "its threads wait for something outside the blocks that were run", on_gpu);
}

}  // namespace

KernelCoverage coverage_for(Gap gap) {
    switch (gap) {
        case Gap::dry_runs_off:
            return not_run("dry-runs-off", "dry runs are off", "Run with --dry-run sampled, the default.");
        case Gap::no_image:
            return not_run("no-image", "its image was loaded unseen, is too large to keep, or was overwritten");
        case Gap::undescribed:
            return not_run("undescribed", "the driver would not describe it, so it was never dry-run");
        case Gap::refused:
            return not_run(refused_cause, "all of its launches were refused", "Mend the cause of that first.");
        case Gap::strayed:
            return partly_run("strayed", "a launch reached into too many other buffers to be judged", by_gpu_checks);
        case Gap::passed_over:
            return partly_run("passed-over", "a new launch was not dry-run, since the process had used up its steps",
                              "--dry-run all takes every launch.");
        case Gap::unchecked_node:
            return partly_run("gpu-graph-node", "a graph's node may run without its instrumented copy");
        case Gap::no_binary:
            return not_run("no-binary", "its code was not given", "Add --binary, --kernel and --args.");
        case Gap::no_arguments:
            break;
    }
    return partly_run("no-arguments", "its arguments were not given", "Add --args, as in --args buffer:4000,1000.");
}

KernelCoverage coverage_for(KernelCode::Lack lack) {
    switch (lack) {
        case KernelCode::Lack::no_ptx:
            return not_run("no-ptx", "it has no PTX", "Build it with -lineinfo.");
        case KernelCode::Lack::too_large:
            return not_run("too-large", format("its module has over {} MiB", largest_code_read >> 20),
                           "Move it to a smaller source file.");
        case KernelCode::Lack::too_new:
            return not_run("too-new", "its PTX is newer than this launchcheck reads",
                           "Update launchcheck, or build it with CUDA 13 or older.");
        case KernelCode::Lack::unreadable:
            break;
    }
    return not_run("unreadable", "its PTX is damaged, or too long to read");
}

KernelCoverage coverage_for(const Outcome& outcome, Asker asker) {
    if (!outcome.shortfall) return {};
    auto entry = entry_for(*outcome.shortfall, asker);
    entry.location = outcome.shortfall->location;
    return entry;
}

KernelCoverage coverage_in_pool(std::string_view framework, std::string_view remedy) {
    return partly_run("pool", format("a buffer lies in {}'s pool, which hides its bounds", framework), remedy);
}

KernelCoverage coverage_on_gpu(const Shortfall& shortfall) {
    using enum Shortfall::Cause;
    auto entry =
        shortfall.cause == pointer_from_memory
            ? partly_run("gpu-pointer-from-memory", "an access is not checked, since its pointer comes from memory")
        : shortfall.cause == unknown_buffer
            ? partly_run("gpu-unknown-buffer",
                         "an access is not checked, since its argument points into no known buffer")
            : partly_run("gpu-instruction", format("the instruction {} is not checked", shortfall.detail));
    entry.location = shortfall.location;
    return entry;
}

KernelCoverage coverage_uninstrumented(std::string_view why, bool is_dry_run) {
    return gap_entry(is_dry_run ? Checked::partly : Checked::no, "gpu-no-twin",
                     format("it ran without GPU checks: {}", why), by_sanitizer);
}

}  // namespace launchcheck
