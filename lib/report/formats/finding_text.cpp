
#include <utility>

#include "model/symbol.h"
#include "model/text.h"
#include "report/formats/text.h"
#include "report/page.h"
#include "results/source.h"

namespace launchcheck {
namespace {

std::string launch_line(const Launch& launch, const std::string& where) {
    return format("<<<{}>>>{}{}{}", to_text(launch), launch.graph_node ? " as a graph node" : "",
                  where.empty() ? "" : " on ", where);
}

std::string origin_line(const Finding& finding) {
    const auto& [host, pid, rank] = finding.origin;
    const auto first = format("rank {}{} on {}", *rank, pid ? format(", process {}", *pid) : "", host);
    if (finding.ranks.size() < 2) return "in " + first;
    constexpr std::size_t longest_list = 60;
    const auto list = to_text(finding.ranks);
    return format("in {} ranks{}, such as {}", finding.ranks.size(),
                  list.size() <= longest_list ? format(" ({})", list) : "", first);
}

// Adds details at one depth.
struct DetailList {
    using Kind = Detail::Kind;

    std::vector<Detail>& details;
    bool is_nested = false;

    void add(Kind kind, std::string body) const { details.push_back({kind, std::move(body), is_nested}); }

    void add_place(std::string_view lead, const Frame& frame) const {
        details.push_back({Kind::place, format("{}{}", lead, place_text(frame)), is_nested, &frame});
    }

    void add_site(std::string_view lead, const Site& site) const {
        const auto& [stack, python] = site;
        if (!stack.empty()) add_place(lead, stack.front());
        if (python && (stack.empty() || *python != stack.front())) add_place("from Python, ", *python);
    }

    void add_suspect(std::size_t number, const Suspect& suspect) const {
        const auto count = suspect.launches == 1 ? "" : format(", {} launches", suspect.launches);
        add(Kind::suspect, format("{}. {}{}", number, shortened(suspect.kernel, kernel_name_width), count));
        const DetailList nested{details, true};
        nested.add(Kind::fact, launch_line(suspect.launch, suspect.stream));
        if (!suspect.arguments.empty()) nested.add(Kind::arguments, format("with ({})", suspect.arguments));
        nested.add_site(suspect.site_is_exact ? "" : "first launched from ", suspect.site);
        for (const auto& evidence : suspect.evidence) nested.add(Kind::note, evidence);
    }
};

//      31 | multiply<<<grid, block>>>(a, b);
//         |         ^^^^^^^^^^^^^^^^^
void add_source(Page& page, const Frame& frame, std::size_t indent, std::string_view look) {
    if (frame.source.empty() || !frame.line) return;
    const auto [before, marked, after] = marked_source(frame);
    const auto number = format("{:{}}{}", "", indent, *frame.line);
    page.line(style::margin, number + " | ", frame.source);
    page.underline(format("{:{}} | {:{}}", "", number.size(), "", count_characters(before)), look,
                   count_characters(marked));
}

void add_details(Page& page, const Finding& finding, bool with_source) {
    using Kind = Detail::Kind;
    const auto look = style::of(finding.severity);
    for (const auto& [kind, body, is_nested, frame] : details_of(finding)) {
        const std::string indent = is_nested ? "   " : "";
        switch (kind) {
            case Kind::place:
                page.line(style::margin, indent + "  --> ", body);
                if (with_source) add_source(page, *frame, indent.size() + 6, look);
                break;
            case Kind::fact:
                page.line(style::margin, indent + "   | ", body);
                break;
            case Kind::arguments:
                page.paragraph(style::margin, indent + "   | ", body);
                break;
            case Kind::note:
                page.paragraph(style::margin, indent + "   = ", body);
                break;
            case Kind::suspect:
                page.line(style::margin, "   ", body);
                break;
            case Kind::more_suspects:
                page.line(style::margin, "      ", body);
                break;
            case Kind::fix:
                page.paragraph(style::good, " fix: ", body);
        }
    }
}

}  // namespace

std::vector<Detail> details_of(const Finding& finding) {
    using Kind = Detail::Kind;
    std::vector<Detail> details;
    const DetailList list{details};
    list.add_site("", finding.site);
    if (finding.witness && finding.witness->location) list.add_place("on the GPU, ", *finding.witness->location);
    if (!finding.kernel.empty()) list.add(Kind::fact, shortened(finding.kernel, kernel_name_width));
    if (finding.launch) list.add(Kind::fact, launch_line(*finding.launch, finding.device));
    if (!finding.launch && !finding.device.empty()) list.add(Kind::fact, "on " + finding.device);
    if (finding.origin.rank) list.add(Kind::fact, origin_line(finding));
    for (const auto& note : finding.notes) list.add(Kind::note, note);
    for (const auto& call : finding.related) {
        list.add(Kind::note, call.text);
        if (call.location) DetailList{details, true}.add_place("", *call.location);
    }
    const auto& suspects = finding.suspects;
    for (std::size_t i = 0; i < std::min(suspects.size(), suspects_shown); ++i) list.add_suspect(i + 1, suspects[i]);
    if (suspects.size() > suspects_shown) {
        list.add(Kind::more_suspects, format("and {}, which --format json lists",
                                             counted(suspects.size() - suspects_shown, "more suspect")));
    }
    if (finding.fix) list.add(Kind::fix, finding.fix->text);
    return details;
}

MarkedSource marked_source(const Frame& frame) {
    const auto line = printable(frame.source);
    const auto comment = line.find(frame.file.ends_with(".py") ? " # " : " //");
    const auto code = trimmed(std::string_view{line}.substr(0, comment));
    const auto opening = code.find("<<<");
    const auto closing = code.rfind(">>>");
    const bool is_launch = closing != std::string_view::npos && opening < closing;
    const auto begin = is_launch ? opening : 0;
    const auto end = is_launch ? closing + 3 : code.size();
    return {line.substr(0, begin), line.substr(begin, end - begin), line.substr(end)};
}

std::string place_text(const Frame& frame) {
    const auto function = shortened(frame.function, kernel_name_width / 2);
    if (frame.line)
        return format("{}:{}{}{}", display_path(frame.file), *frame.line, function.empty() ? "" : " in ", function);
    if (frame.module.empty()) return format("{}+{:#x}", function, frame.offset.value_or(0));
    const auto address = format("{}+{:#x}", display_path(frame.module), frame.offset.value_or(0));
    return function.empty() ? address : format("{} ({})", function, address);
}

std::string finding_text(const Finding& finding, bool colour) {
    Page page{colour};
    page.headline(style::of(finding.severity), format("{}[{}]", name_of(finding.severity), printable(finding.rule)),
                  finding.message);
    add_details(page, finding, true);
    return page.str() + '\n';
}

std::string finding_body(const Finding& finding) {
    Page page{false};
    page.plain_line(finding.message);
    add_details(page, finding, false);
    if (finding.count > 1) page.line(style::margin, "   = ", format("It happened {} times.", finding.count));
    return page.str().substr(0, page.str().size() - 1);
}

}  // namespace launchcheck
