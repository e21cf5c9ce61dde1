#include "report/text_report.h"

#include <algorithm>
#include <csignal>

#include "model/symbol.h"
#include "model/text.h"
#include "report/names.h"
#include "report/page.h"
#include "report/tally.h"

namespace launchcheck {
namespace {

constexpr std::size_t name_width = 100;

std::string place(const Frame& frame) {
    const auto function = shortened(frame.function, name_width / 2);
    if (frame.line)
        return text("{}:{}{}{}", display_path(frame.file), *frame.line, function.empty() ? "" : " in ", function);
    if (frame.module.empty()) return text("{}+{:#x}", function, frame.offset.value_or(0));
    const auto address = text("{}+{:#x}", display_path(frame.module), frame.offset.value_or(0));
    return function.empty() ? address : text("{} ({})", function, address);
}

std::string launch_line(const Launch& launch, const std::string& where) {
    return text("<<<{}>>>{}{}{}", to_text(launch), launch.graph_node ? " as a graph node" : "",
                where.empty() ? "" : " on ", where);
}

void add_site(Page& page, std::string_view arrow, std::string_view lead, const Site& site) {
    const auto& [stack, python] = site;
    if (!stack.empty()) page.line(style::margin, arrow, text("{}{}", lead, place(stack.front())));
    if (python && (stack.empty() || *python != stack.front()))
        page.line(style::margin, arrow, "from Python, " + place(*python));
}

void add_suspects(Page& page, const std::vector<Suspect>& suspects) {
    constexpr std::size_t shown_in_full = 8;
    for (std::size_t i = 0; i < suspects.size(); ++i) {
        const auto& suspect = suspects[i];
        const auto count = suspect.launches == 1 ? "" : text(", {} launches", suspect.launches);
        page.line(style::margin, text("{:4}. ", i + 1), shortened(suspect.kernel, name_width) + count);
        if (i >= shown_in_full) continue;
        page.line(style::margin, "      | ", launch_line(suspect.launch, suspect.stream));
        if (!suspect.arguments.empty()) page.paragraph(style::margin, "      | ", text("with ({})", suspect.arguments));
        add_site(page, "      --> ", suspect.site_is_exact ? "" : "first launched from ", suspect.site);
        for (const auto& evidence : suspect.evidence) page.paragraph(style::margin, "      = ", evidence);
    }
}

void add_usage(Page& page, const Usage& usage) {
    const auto& [device, occupancy, shared] = usage;
    std::vector<std::string> limiting;
    std::vector<std::string> allowances;
    for (const auto resource : resources) {
        if (occupancy.limited_by(resource)) limiting.push_back(to_text(resource));
        if (const auto blocks = occupancy.allowed_by(resource))
            allowances.push_back(text("{} {}", to_text(resource), *blocks));
    }
    page.headline(style::bold, "occupancy",
                  text("{} per SM, {} of {} warps ({}%), limited by {}", counted(occupancy.blocks_per_sm, "block"),
                       occupancy.warps_per_sm, occupancy.max_warps_per_sm,
                       100 * occupancy.warps_per_sm / occupancy.max_warps_per_sm, listed(limiting)));
    page.paragraph(style::margin, "   = ", text("Blocks per SM that each limit allows: {}.", joined(allowances, ", ")));
    if (device.multiprocessors) {
        page.paragraph(style::margin, "   = ",
                       text("{} can run at once on {}.",
                            counted(std::uint64_t{occupancy.blocks_per_sm} * *device.multiprocessors, "block"),
                            counted(*device.multiprocessors, "SM")));
    }
    const auto opt_in = device.shared_per_block_opt_in > device.shared_per_block
                            ? text(", or {} after an opt-in", device.shared_per_block_opt_in)
                            : "";
    page.paragraph(style::margin, "   = ",
                   text("Each block has its own {} bytes of shared memory, and may have {}{}. An SM has {}.", shared,
                        device.shared_per_block, opt_in, device.shared_per_sm));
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
    return text("{} in {}.", found.empty() ? "no errors" : listed(found), listed(seen));
}

std::string ending_sentence(const Report& report) {
    const auto ending = *report.ending;
    const auto refused = report.totals.refused;
    if (std::ranges::any_of(report.findings, [](const Finding& each) { return each.rule == "kernel-fault"; })) {
        return ending.by_signal
                   ? text(" The program was ended by {}, after a kernel faulted.", signal_name(ending.number))
                   : text(" The program exited with {}, {} a kernel faulted.", ending.number,
                          ending.number == 0 ? "although" : "after");
    }
    const auto never_ran = counted(refused, "launch") + " never ran";
    if (!ending.by_signal) {
        if (ending.number == 0) return refused == 0 ? "" : text(" The program exited with 0, although {}.", never_ran);
        return text(" The program exited with {}{}.", ending.number, refused == 0 ? "" : ", and " + never_ran);
    }
    constexpr std::array host_faults{SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    const bool crashed = std::ranges::find(host_faults, ending.number) != host_faults.end();
    return text(" The program {} by {}, and {}.", crashed ? "died in host code" : "was ended",
                signal_name(ending.number), refused == 0 ? "no launch failed" : never_ran);
}

bool lacks_line(const Finding& finding) {
    return !finding.site.python && !finding.site.stack.empty() && !finding.site.stack.front().line;
}

}  // namespace

std::string finding_text(const Finding& finding, bool colour) {
    Page page{colour};
    page.headline(style::by_severity.at(static_cast<std::size_t>(finding.severity)),
                  text("{}[{}]", name_of(finding.severity), printable(finding.rule)), finding.message);
    add_site(page, "  --> ", "", finding.site);
    if (finding.witness && finding.witness->location)
        page.line(style::margin, "  --> ", "on the GPU, " + place(*finding.witness->location));
    if (!finding.kernel.empty()) page.line(style::margin, "   | ", shortened(finding.kernel, name_width));
    if (finding.launch) page.line(style::margin, "   | ", launch_line(*finding.launch, finding.device));
    if (!finding.launch && !finding.device.empty()) page.line(style::margin, "   | ", "on " + finding.device);
    for (const auto& note : finding.notes) page.paragraph(style::margin, "   = ", note);
    for (const auto& call : finding.related) {
        page.paragraph(style::margin, "   = ", call.text);
        if (call.location) page.line(style::margin, "     --> ", place(*call.location));
    }
    add_suspects(page, finding.suspects);
    if (finding.fix) page.paragraph(style::good, " fix: ", finding.fix->text);
    return page.str() + '\n';
}

std::string summary_text(const Report& report, bool colour) {
    Page page{colour};
    if (report.usage) add_usage(page, *report.usage);
    for (const auto& finding : report.findings) {
        if (finding.count == 1) continue;
        const auto where = finding.site.stack.empty() ? "" : " at " + place(finding.site.stack.front());
        page.line(style::bold, "repeated: ", text("{}{}, {} times", finding.rule, where, finding.count));
    }
    if (report.totals.dropped > 0) {
        page.line(style::bold,
                  "dropped: ", text("{} after the first {}", counted(report.totals.dropped, "finding"), max_findings));
    }
    if (report.totals.mispredicted > 0) {
        page.line(style::bold, "mispredicted: ",
                  text("CUDA accepted {} that the rules would refuse", counted(report.totals.mispredicted, "launch")));
    }
    if (std::ranges::any_of(report.findings, lacks_line)) {
        page.line(style::bold, "hint: ",
                  "for the file and line of each launch, rebuild with -g (nvcc -g -lineinfo) and do not strip");
    }
    if (const auto& totals = report.totals; totals.kernels_dry_run + totals.kernels_without_ptx > 0) {
        page.line(style::bold, "dry run: ",
                  text("{}, and {} had no PTX to run", counted(totals.kernels_dry_run, "kernel"),
                       totals.kernels_without_ptx));
    }
    for (const auto& blind_spot : report.blind_spots) page.line(style::bold, "blind spot: ", blind_spot);
    page.line(style::bold, "launchcheck: ", count_sentence(report) + (report.ending ? ending_sentence(report) : ""));
    return page.str();
}

std::string report_text(const Report& report, bool colour) {
    std::string result;
    for (const auto& finding : report.findings) result += finding_text(finding, colour);
    return result + summary_text(report, colour);
}

}  // namespace launchcheck
