#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/report.h"
#include "results/suppressions.h"

namespace launchcheck {

// Bounds what a program that is wrong in ever new ways costs in memory and output.
inline constexpr std::size_t max_findings = 1000;
inline constexpr std::size_t max_kernel_stats = 4096;
inline constexpr std::size_t max_coverage = 32768;
inline constexpr std::string_view too_many_kernels = "--stats has no room for any more kernels";

// One rule, kernel and location, with either the same numbers or the same callers. So a loop that grows a bad size is
// one mistake, and a wrapper that is handed two different bad sizes from two places is two.
bool same_mistake(const Finding& a, const Finding& b);

// The totals that count a finding for which there is no room.
std::vector<Total> totals_for_dropped(Severity weight);

// False if the report had it already.
bool add_blind_spot(Report& report, const std::string& blind_spot);

// Builds a report in which each mistake stands once.
class Tally {
public:
    // With suppressions, they decide afresh which findings are suppressed.
    explicit Tally(std::optional<Suppressions> suppressions = {}, std::size_t capacity = max_findings)
        : suppressions_{std::move(suppressions)}, capacity_{capacity} {}

    struct Entry {
        std::optional<std::size_t> index;  // In the report's findings. Nothing, if it was dropped.
        bool is_new = false;
        Severity weight = Severity::note;  // The finding's severity, or `note` if it is suppressed.
    };

    // Adds a finding, or its count and ranks to an earlier one of the same mistake.
    Entry add(Finding finding);

    // Returns its row in the report, and whether more than the count has changed there. Nothing, if there is no room.
    std::optional<std::pair<std::size_t, bool>> add(const KernelStats& stats);

    // True if this has changed the kernel's entry. Kernels that there is no room for share one.
    bool add(KernelCoverage entry);

    void merge(Report part);

    // Findings, statistics and coverage go in through `add`.
    Report& report() { return report_; }
    std::size_t parts() const { return parts_; }
    Report result() &&;

private:
    std::optional<Suppressions> suppressions_;
    std::size_t capacity_;
    Report report_;
    std::size_t parts_ = 0;
    std::unordered_multimap<std::size_t, std::size_t> by_hash_;
    std::map<std::pair<std::string, std::string>, std::size_t> stats_by_kernel_;
    std::unordered_map<std::string, std::size_t> coverage_by_kernel_;
};

}  // namespace launchcheck
