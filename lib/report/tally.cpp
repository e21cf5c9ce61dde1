#include "report/tally.h"

#include <algorithm>

namespace launchcheck {
namespace {

// With no line to go by, a function's calls count as one place: the compiler may have unrolled a loop.
bool same_place(const Site& a, const Site& b) {
    if (a.python != b.python || a.stack.empty() != b.stack.empty()) return false;
    if (a.stack.empty()) return true;
    const auto& x = a.stack.front();
    const auto& y = b.stack.front();
    return x.line || x.function.empty() ? x == y : x.function == y.function && x.module == y.module;
}

}  // namespace

bool same_mistake(const Finding& a, const Finding& b) {
    return a.rule == b.rule && a.kernel == b.kernel && a.library == b.library && same_place(a.site, b.site) &&
           (a.measure ? a.measure == b.measure || a.site.stack == b.site.stack : a.cuda_error == b.cuda_error);
}

std::optional<Tallied> tally(Report& report, const Finding& finding) {
    auto& findings = report.findings;
    const auto earlier = std::ranges::find_if(findings, [&](const auto& each) { return same_mistake(each, finding); });
    if (earlier != findings.end()) {
        earlier->count += finding.count;
        return Tallied{static_cast<std::size_t>(earlier - findings.begin())};
    }
    if (findings.size() == max_findings) return std::nullopt;
    findings.push_back(finding);
    return Tallied{findings.size() - 1, true};
}

bool add_blind_spot(Report& report, const std::string& blind_spot) {
    constexpr std::size_t max_blind_spots = 100;
    auto& known = report.blind_spots;
    if (known.size() == max_blind_spots || std::ranges::find(known, blind_spot) != known.end()) return false;
    known.push_back(blind_spot);
    return true;
}

std::uint64_t count_of(const Report& report, Severity severity) {
    return std::ranges::count(report.findings, severity, &Finding::severity);
}

bool fails(const Report& report, FailOn threshold) {
    if (threshold == FailOn::never) return false;
    const bool errors =
        count_of(report, Severity::error) > 0 || (report.totals.dropped > 0 && report.totals.refused > 0);
    return errors || (threshold == FailOn::warning && count_of(report, Severity::warning) > 0);
}

}  // namespace launchcheck
