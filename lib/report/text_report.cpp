#include "report/text_report.h"

#include <algorithm>
#include <csignal>

#include "model/symbol.h"
#include "model/text.h"
#include "report/names.h"
#include "report/tally.h"
#include "report/terminal.h"

namespace launchcheck {
namespace {

constexpr std::size_t name_width = 100;

// Select Graphic Rendition codes.
constexpr std::string_view bold = "1";
constexpr std::string_view margin = "1;34";
constexpr std::string_view good = "1;32";
constexpr std::array<std::string_view, 3> by_severity{"1;36", "1;33", "1;31"};

class Page {
public:
    explicit Page(bool colour) : colour_{colour} {}

    void headline(std::string_view style, std::string_view label, std::string_view body) {
        text_ += painted(style, label) + painted(bold, ": " + printable(body)) + '\n';
    }

    void line(std::string_view style, std::string_view label, std::string_view body) {
        text_ += painted(style, label) + printable(body) + '\n';
    }

    void paragraph(std::string_view style, std::string_view label, std::string_view body) {
        text_ += painted(style, label) + wrapped(printable(body), label.size()) + '\n';
    }

    const std::string& str() const { return text_; }

private:
    std::string painted(std::string_view style, std::string_view content) const {
        return colour_ ? text("\033[{}m{}\033[0m", style, content) : std::string{content};
    }

    bool colour_;
    std::string text_;
};

std::string place(const Frame& frame) {
    const auto function = shortened(frame.function, name_width / 2);
    if (frame.line)
        return text("{}:{}{}{}", display_path(frame.file), *frame.line, function.empty() ? "" : " in ", function);
    const auto address = text("{}+{:#x}", display_path(frame.module), frame.offset.value_or(0));
    return function.empty() ? address : text("{} ({})", function, address);
}

std::string launch_line(const Finding& finding) {
    auto line = text("<<<{}>>>", to_text(*finding.launch));
    if (finding.launch->graph_node) line += " as a graph node";
    return finding.device.empty() ? line : line + " on " + finding.device;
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
    page.headline(bold, "occupancy",
                  text("{} per SM, {} of {} warps ({}%), limited by {}", counted(occupancy.blocks_per_sm, "block"),
                       occupancy.warps_per_sm, occupancy.max_warps_per_sm,
                       100 * occupancy.warps_per_sm / occupancy.max_warps_per_sm, listed(limiting)));
    page.paragraph(margin, "   = ", text("Blocks per SM that each limit allows: {}.", joined(allowances, ", ")));
    if (device.multiprocessors) {
        page.paragraph(margin, "   = ",
                       text("{} can run at once on {}.",
                            counted(std::uint64_t{occupancy.blocks_per_sm} * *device.multiprocessors, "block"),
                            counted(*device.multiprocessors, "SM")));
    }
    const auto opt_in = device.shared_per_block_opt_in > device.shared_per_block
                            ? text(", or {} after an opt-in", device.shared_per_block_opt_in)
                            : "";
    page.paragraph(margin, "   = ",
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

std::string ending_sentence(Ending ending, std::uint64_t refused) {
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
    page.headline(by_severity.at(static_cast<std::size_t>(finding.severity)),
                  text("{}[{}]", name_of(finding.severity), printable(finding.rule)), finding.message);
    const auto& [stack, python] = finding.site;
    if (!stack.empty()) page.line(margin, "  --> ", place(stack.front()));
    if (python && (stack.empty() || *python != stack.front()))
        page.line(margin, "  --> ", "from Python, " + place(*python));
    if (!finding.kernel.empty()) page.line(margin, "   | ", shortened(finding.kernel, name_width));
    if (finding.launch) page.line(margin, "   | ", launch_line(finding));
    for (const auto& note : finding.notes) page.paragraph(margin, "   = ", note);
    for (const auto& call : finding.related) {
        page.paragraph(margin, "   = ", call.text);
        if (call.location) page.line(margin, "     --> ", place(*call.location));
    }
    if (finding.fix) page.paragraph(good, " fix: ", finding.fix->text);
    return page.str() + '\n';
}

std::string summary_text(const Report& report, bool colour) {
    Page page{colour};
    if (report.usage) add_usage(page, *report.usage);
    for (const auto& finding : report.findings) {
        if (finding.count == 1) continue;
        const auto where = finding.site.stack.empty() ? "" : " at " + place(finding.site.stack.front());
        page.line(bold, "repeated: ", text("{}{}, {} times", finding.rule, where, finding.count));
    }
    if (report.totals.dropped > 0) {
        page.line(bold,
                  "dropped: ", text("{} after the first {}", counted(report.totals.dropped, "finding"), max_findings));
    }
    if (report.totals.mispredicted > 0) {
        page.line(bold, "mispredicted: ",
                  text("CUDA accepted {} that the rules would refuse", counted(report.totals.mispredicted, "launch")));
    }
    if (std::ranges::any_of(report.findings, lacks_line)) {
        page.line(bold, "hint: ",
                  "for the file and line of each launch, rebuild with -g (nvcc -g -lineinfo) and do not strip");
    }
    for (const auto& blind_spot : report.blind_spots) page.line(bold, "blind spot: ", blind_spot);
    page.line(bold, "launchcheck: ",
              count_sentence(report) + (report.ending ? ending_sentence(*report.ending, report.totals.refused) : ""));
    return page.str();
}

std::string report_text(const Report& report, bool colour) {
    std::string result;
    for (const auto& finding : report.findings) result += finding_text(finding, colour);
    return result + summary_text(report, colour);
}

}  // namespace launchcheck
