#include "results/tally.h"

#include <tuple>

#include "results/gate.h"

namespace launchcheck {
namespace {

// With no line to go by, a function's calls count as one place: the compiler may have unrolled a loop.
bool goes_by_function(const Frame& frame) { return !frame.line && !frame.function.empty(); }

bool same_place(const Site& a, const Site& b) {
    if (a.python != b.python || a.stack.empty() != b.stack.empty()) return false;
    if (a.stack.empty()) return true;
    const auto& x = a.stack.front();
    const auto& y = b.stack.front();
    return goes_by_function(x) && goes_by_function(y) ? x.function == y.function && x.module == y.module : x == y;
}

template <class... Values>
std::size_t hash_of(std::size_t seed, const Values&... values) {
    ((seed = (seed ^ std::hash<Values>{}(values)) * 0x9e3779b97f4a7c15 + (seed >> 29)), ...);
    return seed;
}

std::size_t hash_with(std::size_t seed, const Frame& frame) {
    return hash_of(seed, frame.file, frame.line, frame.function, frame.module,
                   goes_by_function(frame) ? std::nullopt : frame.offset);
}

// Two findings of the same mistake agree in at least one of these: that of their numbers, or that of their callers.
std::array<std::size_t, 2> hashes_of(const Finding& finding) {
    const auto& [stack, python, library] = finding.site;
    auto place = hash_of(0, finding.rule, finding.kernel, finding.library);
    if (python) place = hash_with(place, *python);
    if (!stack.empty()) place = hash_with(place, stack.front());
    if (!finding.measure) return {hash_of(place, finding.cuda_error), hash_of(place, finding.cuda_error)};
    auto callers = place;
    for (const auto& frame : stack) callers = hash_of(hash_with(callers, frame), frame.offset);
    return {hash_of(place, finding.measure->value, finding.measure->limit), callers};
}

}  // namespace

bool same_mistake(const Finding& a, const Finding& b) {
    const auto kind = [](const Finding& each) {
        return std::tuple{std::string_view{each.rule},
                          each.severity,
                          std::string_view{each.kernel},
                          std::string_view{each.library},
                          each.on_other_device ? std::string_view{each.device} : "",
                          each.is_suppressed(),
                          each.measure.has_value()};
    };
    return kind(a) == kind(b) && same_place(a.site, b.site) &&
           (a.measure ? a.measure == b.measure || a.site.stack == b.site.stack : a.cuda_error == b.cuda_error);
}

std::vector<Total> totals_for_dropped(Severity weight) {
    if (weight == Severity::note) return {&Totals::dropped};
    return {&Totals::dropped, weight == Severity::error ? &Totals::dropped_errors : &Totals::dropped_warnings};
}

bool add_blind_spot(Report& report, const std::string& blind_spot) {
    constexpr std::size_t max_blind_spots = 100;  // Nobody reads more, and each new one is compared with all.
    auto& known = report.blind_spots;
    if (known.size() > max_blind_spots || std::ranges::find(known, blind_spot) != known.end()) return false;
    known.push_back(known.size() < max_blind_spots ? blind_spot : "there are more blind spots than these");
    return true;
}

Tally::Entry Tally::add(Finding finding) {
    if (suppressions_) finding.suppressed_for = suppressions_->reason_for(finding);
    const auto weight = finding.is_suppressed() ? Severity::note : finding.severity;
    auto& findings = report_.findings;
    const auto hashes = hashes_of(finding);
    auto index = findings.size();
    for (const auto hash : hashes) {
        for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
            if (entry->second < index && same_mistake(findings[entry->second], finding)) index = entry->second;
        }
    }
    if (index < findings.size()) {
        findings[index].count += finding.count;
        findings[index].ranks.insert(finding.ranks.begin(), finding.ranks.end());
        return {index, false, weight};
    }
    if (index == capacity_) {
        for (const auto total : totals_for_dropped(weight)) report_.totals.*total += finding.count;
        return {std::nullopt, false, weight};
    }
    for (const auto hash : hashes) by_hash_.emplace(hash, index);
    findings.push_back(std::move(finding));
    return {index, true, weight};
}

std::optional<std::pair<std::size_t, bool>> Tally::add(const KernelStats& stats) {
    if (report_.stats.size() >= std::max(capacity_, max_kernel_stats) &&
        !stats_by_kernel_.contains({stats.kernel, stats.architecture}))
        return std::nullopt;
    const auto [entry, is_new] = stats_by_kernel_.try_emplace({stats.kernel, stats.architecture}, report_.stats.size());
    if (is_new) report_.stats.push_back({stats.kernel, stats.architecture});
    return std::pair{entry->second, report_.stats[entry->second].absorb(stats)};
}

bool Tally::add(KernelCoverage entry) {
    auto& coverage = report_.coverage;
    if (coverage.size() >= std::max(capacity_, max_coverage) && !coverage_by_kernel_.contains(entry.kernel))
        entry.kernel = "(further kernels)";
    const auto [place, is_new] = coverage_by_kernel_.try_emplace(entry.kernel, coverage.size());
    if (is_new) coverage.push_back(entry);
    return is_new || coverage[place->second].absorb(entry);
}

void Tally::merge(Report part) {
    for (const auto& field : total_fields) report_.totals.*field.value += part.totals.*field.value;
    for (auto& finding : part.findings) add(std::move(finding));
    for (const auto& stats : part.stats) {
        if (!add(stats)) add_blind_spot(report_, std::string{too_many_kernels});
    }
    for (auto& entry : part.coverage) add(std::move(entry));
    report_.providers.merge(part.providers);
    for (const auto& blind_spot : part.blind_spots) add_blind_spot(report_, blind_spot);
    for (const auto& unmet : part.unmet) add_unmet(report_, unmet);
    report_.ranks.insert(part.ranks.begin(), part.ranks.end());
    report_.jobs_left_out += part.jobs_left_out;
    // The first failure stands for the job.
    if (part.ending && (!report_.ending || report_.ending->number == 0)) report_.ending = part.ending;

    const bool is_first = parts_++ == 0;
    report_.usage = is_first ? part.usage : std::nullopt;
    if (is_first) report_.unused_suppressions = part.unused_suppressions;
    const std::set<std::string_view> unused{part.unused_suppressions.begin(), part.unused_suppressions.end()};
    std::erase_if(report_.unused_suppressions, [&](const std::string& line) { return !unused.contains(line); });
}

Report Tally::result() && {
    if (suppressions_) report_.unused_suppressions = suppressions_->unused();
    for (auto& entry : report_.coverage) entry.conclude();
    return std::move(report_);
}

}  // namespace launchcheck
