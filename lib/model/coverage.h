// How far each of the user's own kernels was checked, and the reasons for what was not.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/finding.h"

namespace launchcheck {

// Why something was not checked. coverage.cpp has a row for each.
enum class Reason : std::uint8_t {
    // The kernel was not dry-run at all. Of the first four, a later one says more.
    no_ptx,
    too_large,
    too_new,
    unreadable,
    no_image,
    undescribed,
    dry_runs_off,
    refused,
    no_binary,
    // Some of its launches or buffers were not.
    no_arguments,
    passed_over,
    paused,
    ended_early,
    pool,  // The detail is the framework's name, or pinned_pool.
    // A dry run could not follow a launch to its end. For the first three, a detail says why data was not read.
    index_from_data,      // An address depends on a value from memory, or on floating point.
    pointer_from_memory,  // So its buffer is not known.
    branch_on_data,       // What the branch guards accesses memory, waits or exits.
    data_in_flux,         // What steers lies in a buffer that other threads of the launch may change.
    some_blocks,          // Others have other data. The detail counts them. It is no gap in a usual run.
    unknown_argument,     // An address or a branch depends on an argument that was not given.
    unknown_buffer,       // An argument points into no buffer that we know.
    unknown_instruction,  // The detail is its name.
    unknown_tensor_map,
    unseen_call,  // The detail is the function's symbol, or empty for a call through a pointer.
    recursion,
    trap,  // A thread fails an assertion or traps, which ends the launch.
    out_of_steps,
    endless_loop,
    endless_wait,
    stuck,               // Threads wait for something that does not come within the blocks that were run.
    base_pointer,        // All accesses through a pointer lie in other buffers.
    skipped_iterations,  // Their addresses are not linear, and there were too many to run.
    // Only the search for races is incomplete.
    race_in_skipped_iterations,
    race_flag,
    race_atomic,
    race_unknown_values,
    race_unused_read,
    race_bulk_copy,
    race_late_wait,
    race_capacity,
    race_after_finding,
    // Under --gpu-checks.
    gpu_pointer_from_memory,
    gpu_unknown_buffer,
    gpu_instruction,  // The detail is its name.
    gpu_graph_node,
    not_instrumented,  // The detail says why.
};

inline constexpr std::string_view pinned_pool = "pinned";

struct Gap {
    Reason reason{};
    std::optional<Frame> location;  // In the device source.
    std::string detail;
    std::string remedy;  // In place of the reason's usual one.

    bool is_for_lack_of_data() const {
        using enum Reason;
        return reason == index_from_data || reason == pointer_from_memory || reason == branch_on_data;
    }
};

// From the best to the worst.
enum class Checked : std::uint8_t { followed, gpu, partly, no };

// How far one property of a kernel was checked. It is all text, so that a later release's causes can be read.
struct PropertyCoverage {
    Checked checked = Checked::followed;
    std::string cause;  // A word that stands for the reason.
    std::string reason;
    std::string remedy;
    std::optional<Frame> location;

    bool is_gap() const { return checked == Checked::partly || checked == Checked::no; }
};

// Who asked for a dry run, which decides what else they can try.
enum class Asker : std::uint8_t { usual_run, thorough_run, check };

// With no gap, the property was followed.
PropertyCoverage bounds_coverage(const std::optional<Gap>& gap, Asker asker = Asker::usual_run);
PropertyCoverage race_coverage(const std::optional<Gap>& gap, Asker asker = Asker::usual_run);

struct KernelCoverage {
    std::string kernel;  // Demangled.
    PropertyCoverage bounds;
    std::optional<PropertyCoverage> races;  // Nothing in the results of a release that did not tell the two apart.
    std::optional<Frame> location;          // The kernel's first line.
    std::uint64_t launches = 0;
    std::uint64_t launches_checked = 0;  // By a dry run of their own, or of a launch that stands for them.
    std::uint64_t blocks = 0;            // In the grids of the launches that had a dry run of their own.
    std::uint64_t blocks_run = 0;
    // Two of its pointers lay in one allocation, which may be a pool that we do not know.
    bool shares_allocation = false;

    // The worse of the two properties.
    const PropertyCoverage& overall() const { return races && races->checked > bounds.checked ? *races : bounds; }
    bool is_gap() const { return overall().is_gap(); }
    bool is_of_gpu_checks() const { return bounds.checked == Checked::gpu || bounds.cause.starts_with("gpu-"); }

    // Adds the other's launches, and keeps the worse result of each property. True if anything has changed.
    bool absorb(const KernelCoverage& other);
    // For when all is counted: launches that were not checked are a gap too.
    void conclude();
};

// For a kernel of which neither property was checked further than this.
KernelCoverage coverage_with(const Gap& gap, Asker asker = Asker::usual_run);

}  // namespace launchcheck
