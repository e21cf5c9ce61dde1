#include "model/coverage.h"

#include <algorithm>
#include <array>
#include <utility>

#include "model/symbol.h"
#include "model/text.h"

namespace launchcheck {
namespace {

// These five depend on who asks, and on the property.
constexpr std::string_view by_sanitizer = "compute-sanitizer would check it on the GPU.";
constexpr std::string_view by_gpu_checks = "--gpu-checks would check its bounds.";
constexpr std::string_view by_ptx = "Build it with -lineinfo, or run with --gpu-checks=all.";
constexpr std::string_view by_more_steps = "--dry-run all or --require-checked allows more steps.";
constexpr std::string_view by_arguments = "Give its value in --args: a number, or buffer:BYTES for a pointer.";

struct ReasonRow {
    Reason reason;
    Checked checked;
    std::string_view cause;
    std::string_view text;  // The gap's detail takes the place of {}.
    std::string_view remedy = by_sanitizer;
};

// clang-format off
constexpr auto reason_rows = [] {
    using enum Reason;
    using enum Checked;
    return std::to_array<ReasonRow>({
        {no_ptx, no, "no-ptx", "it has no PTX", by_ptx},
        {too_large, no, "too-large", "its module has over 64 MiB", "Move it to a smaller source file."},
        {too_new, no, "too-new", "its PTX is newer than this launchcheck reads",
         "Update launchcheck, or build it with CUDA 13 or older."},
        {unreadable, no, "unreadable", "its PTX is damaged, or too long to read"},
        {no_image, no, "no-image", "its image was loaded unseen, is too large to keep, or was overwritten"},
        {undescribed, no, "undescribed", "the driver would not describe it, so it was never dry-run"},
        {dry_runs_off, no, "dry-runs-off", "dry runs are off", "Run with --dry-run sampled, the default."},
        {refused, no, "refused", "all of its launches were refused", "Mend the cause of that first."},
        {no_binary, no, "no-binary", "its code was not given", "Add --binary, --kernel and --args."},
        {no_arguments, partly, "no-arguments", "its arguments were not given",
         "Add --args, as in --args buffer:4000,1000."},
        {passed_over, partly, "passed-over", "{} passed over, for lack of steps",
         "--require-checked passes over none."},
        {paused, partly, "paused", "it was launched while the checks were paused",
         "Launch it outside launchcheck.paused()."},
        {ended_early, partly, "ended-early", "its process ended before its last launches had been checked",
         "Let the process exit, or run with --on-error abort, which checks each launch in its call."},
        {pool, partly, "pool", "a buffer lies in {}'s pool, which hides its bounds"},
        {index_from_data, partly, "index-from-data", "an index comes from memory or from floating point",
         by_gpu_checks},
        {pointer_from_memory, partly, "pointer-from-memory", "a pointer comes from memory", by_gpu_checks},
        {branch_on_data, partly, "branch-on-data", "a branch depends on data", by_gpu_checks},
        {data_in_flux, partly, "data-in-flux",
         "an address or a branch depends on data that other threads of the launch may change", by_gpu_checks},
        {some_blocks, partly, "some-blocks", "its accesses depend on data, and the steps sufficed for only {}",
         by_gpu_checks},
        {unknown_argument, partly, "unknown-argument",
         "an address or a branch depends on an argument that is not known", by_arguments},
        {unknown_buffer, partly, "unknown-buffer", "an argument points into no known buffer", by_arguments},
        {unknown_instruction, partly, "unknown-instruction", "the dry run does not know the instruction {}"},
        {unknown_tensor_map, partly, "unknown-tensor-map", "a tensor copy (TMA) uses a map that the dry run does not follow",
         "Compare each tensor map's sizes and strides with those of its buffer."},
        {unseen_call, partly, "unseen-call", "it calls {}, whose PTX is not at hand"},
        {recursion, partly, "recursion", "a function calls itself"},
        {trap, partly, "trap", "a thread fails an assertion or traps", "Mend the launch first."},
        {out_of_steps, partly, "out-of-steps", "the dry run ran out of steps", by_more_steps},
        {endless_loop, partly, "endless-loop", "a thread enters a loop that has no way out",
         "Give the loop an end, unless the kernel is meant to run for ever."},
        {endless_wait, partly, "endless-wait", "a thread waits for ever", "Mend that finding first."},
        {stuck, partly, "stuck", "its threads wait for something outside the blocks that were run", by_gpu_checks},
        {base_pointer, partly, "base-pointer", "all accesses through a pointer lie in other buffers, which may be meant",
         "Give the kernel a pointer into each buffer that it uses."},
        {skipped_iterations, partly, "skipped-iterations",
         "iterations of a long loop were skipped, and its addresses do not grow by a fixed step", by_more_steps},
        {race_in_skipped_iterations, partly, "race-in-skipped-iterations",
         "two threads may reach the same bytes in skipped iterations of a long loop", by_more_steps},
        {race_flag, partly, "race-flag", "two threads share bytes, and only a flag in memory may order them"},
        {race_atomic, partly, "race-atomic",
         "nothing orders an atomic or volatile access against another thread's access to the same bytes"},
        {race_unknown_values, partly, "race-unknown-values",
         "two threads write the same bytes, and their values may or may not be equal"},
        {race_unused_read, partly, "race-unused-read",
         "a read races with a write, but its value was not seen to be used"},
        {race_bulk_copy, partly, "race-bulk-copy", "some races with a bulk copy are not looked for"},
        {race_late_wait, partly, "race-late-wait", "a thread may come to an mbarrier only after a further phase has ended"},
        {race_capacity, partly, "race-capacity", "the search for races had no room for all accesses"},
        {race_after_finding, partly, "race-after-finding", "a race was passed over, since another finding may cause it",
         "Mend that finding first."},
        {gpu_pointer_from_memory, partly, "gpu-pointer-from-memory",
         "an access is not checked, since its pointer comes from memory"},
        {gpu_unknown_buffer, partly, "gpu-unknown-buffer",
         "an access is not checked, since its argument points into no known buffer"},
        {gpu_instruction, partly, "gpu-instruction", "the instruction {} is not checked"},
        {gpu_graph_node, partly, "gpu-graph-node", "a graph's node may run without GPU checks"},
        {not_instrumented, partly, "gpu-no-twin", "it ran without GPU checks: {}"},
    });
}();
// clang-format on

const ReasonRow& row_of(Reason reason) { return *std::ranges::find(reason_rows, reason, &ReasonRow::reason); }

// A remedy is never one that the user has taken already, or that cannot help.
std::string_view remedy_for(std::string_view usual, Asker asker, bool is_of_races) {
    if (usual == by_arguments && asker != Asker::check) usual = by_sanitizer;
    if (usual == by_more_steps && asker != Asker::usual_run) usual = by_gpu_checks;
    if (usual == by_ptx && (is_of_races || asker == Asker::check)) return "Build it with -lineinfo.";
    if (is_of_races && (usual == by_gpu_checks || usual == by_sanitizer))
        return "compute-sanitizer --tool racecheck would look for races in shared memory.";
    return usual == by_gpu_checks && asker == Asker::check ? "launchcheck run --gpu-checks would check its bounds."
                                                           : usual;
}

// Some details call for their own words, under their reason's cause.
ReasonRow row_for(const Gap& gap) {
    auto row = row_of(gap.reason);
    const bool is_instruction = gap.reason == Reason::unknown_instruction || gap.reason == Reason::gpu_instruction;
    if (is_instruction && contains_any(gap.detail, {"async.bulk.tensor"})) {
        row.text = "a tensor copy (TMA) is not checked";
        // compute-sanitizer does not check a tensor copy against the buffer either.
        row.remedy = "Compare each tensor map's sizes and strides with those of its buffer.";
    } else if (gap.reason == Reason::pool && gap.detail == pinned_pool) {
        row.text = "a buffer is a pinned tensor, whose size PyTorch rounds up to a power of two";
        row.remedy = "Test the kernel with a tensor on the GPU in its place.";
    }
    return row;
}

PropertyCoverage described(const Gap& gap, Asker asker, bool is_of_races) {
    const auto row = row_for(gap);
    auto detail = gap.detail;
    if (gap.reason == Reason::unseen_call) detail = detail.empty() ? "a function through a pointer" : demangled(detail);
    auto reason = replaced(row.text, "{}", detail);
    if (gap.is_for_lack_of_data() && !detail.empty()) reason += ", and " + detail;
    return {row.checked, std::string{row.cause}, reason,
            gap.remedy.empty() ? std::string{remedy_for(row.remedy, asker, is_of_races)} : gap.remedy, gap.location};
}

// A refused launch counts only as long as the kernel has no other.
bool keep_worse(PropertyCoverage& kept, const PropertyCoverage& other) {
    const auto refused = row_of(Reason::refused).cause;
    if (other.cause == refused || (kept.cause != refused && other.checked <= kept.checked)) return false;
    kept = other;
    return true;
}

}  // namespace

PropertyCoverage bounds_coverage(const std::optional<Gap>& gap, Asker asker) {
    return gap ? described(*gap, asker, false) : PropertyCoverage{};
}

PropertyCoverage race_coverage(const std::optional<Gap>& gap, Asker asker) {
    return gap ? described(*gap, asker, true) : PropertyCoverage{};
}

KernelCoverage coverage_with(const Gap& gap, Asker asker) {
    return {"", bounds_coverage(gap, asker), race_coverage(gap, asker)};
}

bool KernelCoverage::absorb(const KernelCoverage& other) {
    launches += other.launches;
    launches_checked += other.launches_checked;
    blocks += other.blocks;
    blocks_run += other.blocks_run;
    const bool has_new_bounds = keep_worse(bounds, other.bounds);
    const bool has_new_races = other.races && (!races || keep_worse(*races, *other.races));
    if (has_new_races) races = other.races;
    const bool has_new_sharing = other.shares_allocation && !std::exchange(shares_allocation, true);
    return has_new_sharing || has_new_bounds || has_new_races || other.launches != 0 || other.launches_checked != 0 ||
           other.blocks != 0;
}

void KernelCoverage::conclude() {
    if (bounds.checked == Checked::no) launches_checked = 0;
    if (launches_checked >= launches) return;
    const auto count = launches - launches_checked;
    const auto gap = bounds_coverage(
        Gap{Reason::passed_over, {}, format("{} of its {} launches {}", count, launches, count == 1 ? "was" : "were")});
    // The GPU has checked the bounds in every launch.
    for (auto* property : {bounds.checked == Checked::gpu ? nullptr : &bounds, races ? &*races : nullptr}) {
        if (property && (!property->is_gap() || property->cause == gap.cause)) *property = gap;
    }
}

}  // namespace launchcheck
