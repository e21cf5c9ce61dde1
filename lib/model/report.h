#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/coverage.h"
#include "model/device.h"
#include "model/finding.h"
#include "model/kernel.h"
#include "model/launch.h"

namespace launchcheck {

// How one kernel was launched on one architecture.
struct KernelStats {
    static constexpr std::size_t most_shapes = 8;  // A kernel may get a new shape at every launch.

    std::string kernel;  // Demangled.
    std::string architecture;
    std::uint64_t launches = 0;
    std::optional<std::uint32_t> registers;  // The most, where several builds go by one name.
    std::vector<Launch> shapes;              // The first ones.
    bool has_more_shapes = false;
    Occupancy occupancy;                   // The lowest.
    std::map<std::string, Measure> peaks;  // For each limit by name, the launch that came nearest to it.

    // True if more than the count has changed.
    bool absorb(const KernelStats& other);
};

// How much of its limit a value takes, from 0 to 1.
inline double share_of(const Measure& measure) {
    return measure.limit == 0 ? 1 : static_cast<double>(measure.value) / static_cast<double>(measure.limit);
}

struct Totals {
    std::uint64_t launches = 0;  // Attempts, whether they ran or not.
    std::uint64_t graph_nodes = 0;
    std::uint64_t graph_replays = 0;
    std::uint64_t refused = 0;
    std::uint64_t mispredicted = 0;
    std::uint64_t kernels_dry_run = 0;
    std::uint64_t kernels_without_ptx = 0;
    std::uint64_t other_kernels = 0;  // Kernels that are not the user's own.
    std::uint64_t other_kernels_dry_run = 0;
    std::uint64_t launches_passed_over = 0;  // Of the user's own kernels.

    // Under --gpu-checks=all. The two counts of launches are of the kernels that are not instrumented, with each replay
    // of a node.
    std::uint64_t other_kernels_on_gpu = 0;
    std::uint64_t launches_patched = 0;
    std::uint64_t launches_not_patched = 0;

    // Findings that there was no room for, and how many of those would have failed a job.
    std::uint64_t dropped = 0;
    std::uint64_t dropped_errors = 0;
    std::uint64_t dropped_warnings = 0;

    // Each kernel counts once for each device of --also-on.
    std::uint64_t also_on_judged = 0;
    std::uint64_t also_on_partly_judged = 0;  // By shape and shared memory alone.
    std::uint64_t also_on_skipped = 0;
};

using Total = std::uint64_t Totals::*;

struct TotalField {
    const char* name;
    Total value;
};

// A row here is all that a total needs to be counted, kept in records, merged, and written and read as JSON.
inline constexpr auto total_fields = std::to_array<TotalField>({
    {"launches", &Totals::launches},
    {"graph_nodes", &Totals::graph_nodes},
    {"graph_replays", &Totals::graph_replays},
    {"refused", &Totals::refused},
    {"mispredicted", &Totals::mispredicted},
    {"kernels_dry_run", &Totals::kernels_dry_run},
    {"kernels_without_ptx", &Totals::kernels_without_ptx},
    {"other_kernels", &Totals::other_kernels},
    {"other_kernels_dry_run", &Totals::other_kernels_dry_run},
    {"launches_passed_over", &Totals::launches_passed_over},
    {"other_kernels_on_gpu", &Totals::other_kernels_on_gpu},
    {"launches_patched", &Totals::launches_patched},
    {"launches_not_patched", &Totals::launches_not_patched},
    {"dropped", &Totals::dropped},
    {"dropped_errors", &Totals::dropped_errors},
    {"dropped_warnings", &Totals::dropped_warnings},
    {"also_on_judged", &Totals::also_on_judged},
    {"also_on_partly_judged", &Totals::also_on_partly_judged},
    {"also_on_skipped", &Totals::also_on_skipped},
});

constexpr auto names_for(Checked /*type*/) { return std::array{"followed", "gpu", "partly", "no"}; }

// "SIGSEGV".
std::string signal_name(int signal);
std::optional<int> signal_named(std::string_view name);

// How a watched program ended.
struct Ending {
    int number = 0;
    bool by_signal = false;
};

// The words of the blind spot for a process that may have died in our own code.
inline constexpr std::string_view ended_in_own_check = "ended while launchcheck was checking the kernel";

// What a launch would take of a device.
struct Usage {
    Device device;
    Occupancy occupancy;
    std::uint64_t shared_per_block = 0;
};

struct Report {
    Totals totals;
    std::vector<Finding> findings;
    std::vector<std::string> blind_spots;
    std::optional<Ending> ending;
    std::optional<Usage> usage;
    std::vector<KernelStats> stats;
    std::vector<KernelCoverage> coverage;
    std::set<std::string> providers;  // Of the other kernels, such as PyTorch.
    Ranks ranks;                      // The ranks that left a record.
    std::uint64_t jobs_left_out = 0;
    std::vector<std::string> unmet;  // Requirements, such as --require-launches. Each fails the job.
    std::vector<std::string> unused_suppressions;
};

// Distinct findings, without their repeats and without those that are suppressed.
inline std::uint64_t count_of(const Report& report, Severity severity) {
    return std::ranges::count_if(
        report.findings, [&](const Finding& each) { return each.severity == severity && !each.is_suppressed(); });
}

inline std::uint64_t count_gaps(const Report& report) {
    return std::ranges::count_if(report.coverage, &KernelCoverage::is_gap);
}

inline std::uint64_t count_gaps_in_bounds(const Report& report) {
    return std::ranges::count_if(report.coverage, [](const KernelCoverage& each) { return each.bounds.is_gap(); });
}

// Results that a release without coverage saved count kernels, but do not say whose they are.
inline bool predates_coverage(const Report& report) {
    const auto& totals = report.totals;
    return report.coverage.empty() && totals.other_kernels == 0 &&
           totals.kernels_dry_run + totals.kernels_without_ptx > 0;
}

inline std::uint64_t count_suppressed(const Report& report) {
    return std::ranges::count_if(report.findings, &Finding::is_suppressed);
}

}  // namespace launchcheck
