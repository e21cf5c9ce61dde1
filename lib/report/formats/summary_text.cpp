#include <cmath>
#include <csignal>

#include "model/symbol.h"
#include "model/text.h"
#include "report/formats/text.h"
#include "report/page.h"

namespace launchcheck {
namespace {

// "32x32", with no trailing sides of 1.
std::string compact(Dim3 size) {
    return size.z != 1   ? format("{}x{}x{}", size.x, size.y, size.z)
           : size.y != 1 ? format("{}x{}", size.x, size.y)
                         : format("{}", size.x);
}

std::string shapes_cell(const KernelStats& stats) {
    if (stats.shapes.empty()) return "";
    const auto& first = stats.shapes.front();
    const auto shape = format("<<<{}, {}{}>>>", compact(first.grid), compact(first.block),
                              first.shared == 0 ? "" : format(", {}", first.shared));
    const auto others = stats.shapes.size() - 1;
    return others == 0 ? shape : format("{} and {}{} more", shape, stats.has_more_shapes ? "over " : "", others);
}

std::string nearest_cell(const KernelStats& stats) {
    const auto nearest =
        std::ranges::max_element(stats.peaks, {}, [](const auto& peak) { return share_of(peak.second); });
    if (nearest == stats.peaks.end()) return "";
    const auto& [limit, peak] = *nearest;
    return format("{:3.0f}% {}: {} of {} {}", std::floor(100 * share_of(peak)), limit, peak.value, peak.limit,
                  name_of(peak.unit));
}

std::string count_sentence(const Report& report) {
    std::vector<std::string> found;
    for (const auto severity : {Severity::error, Severity::warning, Severity::note}) {
        if (const auto count = count_of(report, severity)) found.push_back(counted(count, name_of(severity)));
    }
    const auto& totals = report.totals;
    std::vector<std::string> seen{counted(totals.launches, "launch")};
    if (totals.graph_nodes > 0) seen.push_back(counted(totals.graph_nodes, "graph node"));
    if (totals.graph_replays > 0) seen.push_back(counted(totals.graph_replays, "graph replay"));
    const auto ranks = report.ranks.size() < 2 ? "" : format(" on {} ranks", report.ranks.size());
    const auto suppressed = count_suppressed(report);
    const auto* none = totals.dropped_errors > 0 ? "only dropped errors" : "no errors";
    return format("{} in {}{}{}.", found.empty() ? none : listed(found), listed(seen), ranks,
                  suppressed == 0 ? "" : format(", and {} suppressed", suppressed));
}

std::string ending_sentence(const Report& report) {
    const auto ending = *report.ending;
    const auto refused = report.totals.refused;
    const auto has = [&](std::string_view rule) {
        return std::ranges::count(report.findings, rule, &Finding::rule) > 0;
    };
    if (has("kernel-hang") && ending.by_signal)
        return format(" The program was ended by {}, while a kernel was running.", signal_name(ending.number));
    if (has("kernel-fault")) {
        return ending.by_signal
                   ? format(" The program was ended by {}, after a kernel faulted.", signal_name(ending.number))
                   : format(" The program exited with {}, {} a kernel faulted.", ending.number,
                            ending.number == 0 ? "although" : "after");
    }
    const auto never_ran = counted(refused, "launch") + " never ran";
    if (!ending.by_signal) {
        if (ending.number == 0)
            return refused == 0 ? "" : format(" The program exited with 0, although {}.", never_ran);
        return format(" The program exited with {}{}.", ending.number, refused == 0 ? "" : ", and " + never_ran);
    }
    constexpr std::array host_faults{SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    const bool crashed = std::ranges::find(host_faults, ending.number) != host_faults.end();
    const auto is_of_own_check = [](const std::string& each) { return contains_any(each, {ended_in_own_check}); };
    if ((crashed || ending.number == SIGABRT) && std::ranges::any_of(report.blind_spots, is_of_own_check))
        return format(
            " The program died by {} in a check of launchcheck's, so the fault is probably launchcheck's own.",
            signal_name(ending.number));
    return format(" The program {} by {}, and {}.", crashed ? "died in host code" : "was ended",
                  signal_name(ending.number), refused == 0 ? "no launch failed" : never_ran);
}

bool lacks_line(const Finding& finding) {
    return !finding.is_suppressed() && !finding.site.python && !finding.site.stack.empty() &&
           !finding.site.stack.front().line;
}

std::string also_on_sentence(const Totals& totals) {
    std::vector<std::string> parts{counted(totals.also_on_judged, "kernel") + " judged in full"};
    if (totals.also_on_partly_judged > 0)
        parts.push_back(format("{} by shape and shared memory alone", totals.also_on_partly_judged));
    if (totals.also_on_skipped > 0)
        parts.push_back(format("{} left to the library that picks them", totals.also_on_skipped));
    return listed(parts) + ", counted for each other GPU";
}

}  // namespace

std::vector<KernelStats> by_launches(std::vector<KernelStats> stats) {
    std::ranges::stable_sort(stats, std::greater{}, &KernelStats::launches);
    return stats;
}

std::vector<std::vector<std::string>> stats_rows(const std::vector<KernelStats>& stats) {
    constexpr std::size_t kernel_width = 48;
    const bool mixed =
        std::ranges::any_of(stats, [&](const auto& each) { return each.architecture != stats.front().architecture; });
    std::vector<std::vector<std::string>> rows{
        {"kernel", "launches", "shapes", "occupancy", "limited by", "nearest limit"}};
    for (const auto& each : stats) {
        const auto name = shortened(each.kernel, kernel_width);
        rows.push_back({mixed ? format("{} on {}", name, each.architecture) : name, format("{:8}", each.launches),
                        shapes_cell(each), format("{:8}%", occupancy_percent(each.occupancy)),
                        joined(limiting_resources(each.occupancy), ", "), nearest_cell(each)});
    }
    return rows;
}

std::string stats_text(const std::vector<KernelStats>& stats, bool colour) {
    if (stats.empty()) return "";
    Page page{colour};
    page.table(stats_rows(by_launches(stats)), true);
    page.blank_line();
    return page.str();
}

std::string occupancy_sentence(const Occupancy& occupancy) {
    return format("{} per SM, {} of {} warps ({}%), limited by {}", counted(occupancy.blocks_per_sm, "block"),
                  occupancy.warps_per_sm, occupancy.max_warps_per_sm, occupancy_percent(occupancy),
                  listed(limiting_resources(occupancy)));
}

std::vector<std::string> usage_notes(const Usage& usage) {
    const auto& [device, occupancy, shared] = usage;
    if (device.shared_per_sm == 0) return {};  // A saved report holds no more.
    std::vector<std::string> allowances;
    for (const auto resource : resources) {
        if (const auto blocks = occupancy.allowed_by(resource))
            allowances.push_back(format("{} {}", name_of(resource), *blocks));
    }
    std::vector notes{format("Blocks per SM that each limit allows: {}.", joined(allowances, ", "))};
    if (device.multiprocessors) {
        notes.push_back(format("{} can run at once on {}.",
                               counted(std::uint64_t{occupancy.blocks_per_sm} * *device.multiprocessors, "block"),
                               counted(*device.multiprocessors, "SM")));
    }
    const auto opt_in = device.shared_per_block_opt_in > device.shared_per_block
                            ? format(", or {} after an opt-in", device.shared_per_block_opt_in)
                            : "";
    notes.push_back(format("Each block has its own {} bytes of shared memory, and may have {}{}. An SM has {}.", shared,
                           device.shared_per_block, opt_in, device.shared_per_sm));
    return notes;
}

std::vector<Remark> remarks_on(const Report& report) {
    const auto& totals = report.totals;
    std::vector<Remark> remarks;
    if (totals.dropped > 0) {
        remarks.push_back(
            {totals.dropped_errors > 0 ? Severity::error : Severity::warning, "dropped",
             format("{} that could not be recorded, with {} and {} among them", counted(totals.dropped, "finding"),
                    counted(totals.dropped_errors, "error"), counted(totals.dropped_warnings, "warning"))});
    }
    if (totals.mispredicted > 0) {
        remarks.push_back(
            {Severity::note, "mispredicted",
             format("CUDA accepted {} that the rules would refuse", counted(totals.mispredicted, "launch"))});
    }
    if (report.jobs_left_out > 0) {
        remarks.push_back(
            {Severity::note, "left out",
             format("the records of {}, which --all-jobs would merge", counted(report.jobs_left_out, "earlier job"))});
    }
    for (const auto& line : report.unused_suppressions) remarks.push_back({Severity::note, "unused suppression", line});
    for (const auto& line : report.blind_spots) remarks.push_back({Severity::warning, "blind spot", line});
    for (const auto& line : report.unmet) remarks.push_back({Severity::error, "not met", line});
    return remarks;
}

std::string verdict_sentence(const Report& report) {
    return count_sentence(report) + (report.ending ? ending_sentence(report) : "");
}

std::string verdict_text(const Report& report, bool colour) {
    Page page{colour};
    for (const auto& [severity, label, body] : remarks_on(report))
        page.line(severity == Severity::error ? style::bad : style::bold, format("{}: ", label), body);
    page.line(style::bold, "launchcheck: ", verdict_sentence(report));
    return page.str();
}

std::string summary_text(const Report& report, bool colour) {
    const auto& totals = report.totals;
    Page page{colour};
    if (report.usage) {
        page.headline(style::bold, "occupancy", occupancy_sentence(report.usage->occupancy));
        for (const auto& note : usage_notes(*report.usage)) page.paragraph(style::margin, "   = ", note);
    }
    for (const auto& finding : report.findings) {
        if (finding.count == 1 || finding.is_suppressed()) continue;
        const auto where = finding.site.stack.empty() ? "" : " at " + place_text(finding.site.stack.front());
        page.line(style::bold, "repeated: ",
                  format("{}{}, {} times{}", finding.rule, where, finding.count,
                         finding.ranks.size() < 2 ? "" : format(" in {} ranks", finding.ranks.size())));
    }
    if (std::ranges::any_of(report.findings, lacks_line)) {
        page.line(style::bold, "hint: ",
                  "for the file and line of each launch, rebuild with -g (nvcc -g -lineinfo) and do not strip");
    }
    if (totals.also_on_judged + totals.also_on_partly_judged + totals.also_on_skipped > 0)
        page.line(style::bold, "also on: ", also_on_sentence(totals));
    return stats_text(report.stats, colour) + page.str() + coverage_text(report, colour) + verdict_text(report, colour);
}

std::string report_text(const Report& report, bool colour) {
    std::string result;
    for (const auto& finding : report.findings) {
        if (!finding.is_suppressed()) result += finding_text(finding, colour);
    }
    return result + summary_text(report, colour);
}

}  // namespace launchcheck
