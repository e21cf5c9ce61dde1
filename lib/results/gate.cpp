#include "results/gate.h"

#include "model/text.h"

namespace launchcheck {
namespace {

std::optional<std::string> missing_ranks(const Ranks& seen, std::uint32_t expected) {
    Ranks missing;
    for (std::uint32_t rank = 0; rank < expected; ++rank) {
        if (!seen.contains(rank)) missing.insert(missing.end(), rank);
    }
    if (missing.empty()) return std::nullopt;
    return format("--expect-ranks {}: {} {} left no record", expected, missing.size() == 1 ? "rank" : "ranks",
                  to_text(missing));
}

std::optional<std::string> why_not_checked(const Report& report) {
    if (predates_coverage(report)) return "these results are from a release that did not record coverage";
    const auto& totals = report.totals;
    if (totals.launches_not_patched > 0)
        return format("{} of kernels with no PTX ran without GPU checks",
                      counted(totals.launches_not_patched, "launch"));
    if (report.coverage.empty() && totals.other_kernels > 0 && totals.other_kernels_on_gpu == 0)
        return "kernels ran, but none was your own. --own PATTERN claims installed code, and --gpu-checks=all checks "
               "any";
    const auto gaps = count_gaps_in_bounds(report);
    if (gaps == 0) return std::nullopt;
    return format("the bounds of {} of your {} were not checked in full", gaps,
                  counted(report.coverage.size(), "kernel"));
}

}  // namespace

void add_unmet(Report& report, const std::string& unmet) {
    if (std::ranges::find(report.unmet, unmet) == report.unmet.end()) report.unmet.push_back(unmet);
}

void apply_requirements(Report& report, const Gate& gate) {
    const auto& totals = report.totals;
    if (gate.require_launches && totals.launches <= totals.refused && totals.graph_replays == 0)
        add_unmet(report, "--require-launches: no kernel was seen to run");
    if (gate.require_no_blind_spots && !report.blind_spots.empty())
        add_unmet(report,
                  "--require-no-blind-spots: the report has " + counted(report.blind_spots.size(), "blind spot"));
    if (const auto why = gate.require_checked ? why_not_checked(report) : std::nullopt)
        add_unmet(report, "--require-checked: " + *why);
    if (const auto missing = missing_ranks(report.ranks, gate.expect_ranks.value_or(0))) add_unmet(report, *missing);
}

bool fails(Severity severity, FailOn threshold) {
    return threshold != FailOn::never && severity >= (threshold == FailOn::error ? Severity::error : Severity::warning);
}

bool dropped_a_failure(const Totals& totals, FailOn threshold) {
    return (totals.dropped_errors > 0 && fails(Severity::error, threshold)) ||
           (totals.dropped_warnings > 0 && fails(Severity::warning, threshold));
}

bool fails(const Report& report, FailOn threshold) {
    return !report.unmet.empty() || dropped_a_failure(report.totals, threshold) ||
           std::ranges::any_of(report.findings, [&](const Finding& each) {
               return !each.is_suppressed() && fails(each.severity, threshold);
           });
}

}  // namespace launchcheck
