
#include <ranges>
#include <span>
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

// As many as fit one line.
std::string first_arguments(const std::string& listing) {
    constexpr std::size_t width = 94;
    const auto last = listing.size() <= width + 5 ? std::string::npos : listing.rfind(", ", width);
    return last == std::string::npos ? listing : listing.substr(0, last) + ", ...";
}

constexpr std::string_view library_lead = "within a library, ";

// Adds details at one depth.
struct DetailList {
    using Kind = Detail::Kind;

    std::vector<Detail>& details;
    bool is_nested = false;
    bool is_brief = false;  // Only the first place has its source.

    void add(Kind kind, std::string body) const { details.push_back({kind, std::move(body), is_nested}); }

    void add_place(std::string_view lead, const Frame& frame) const {
        details.push_back({Kind::place, format("{}{}", lead, place_text(frame)), is_nested, &frame});
    }

    // With no source, the place takes one line.
    void add_short_place(std::string_view lead, const Frame& frame) const {
        details.push_back({Kind::short_place, format("{}{}", lead, place_text(frame)), is_nested, &frame});
    }

    void add_second_place(std::string_view lead, const Frame& frame) const {
        if (is_brief) return add_short_place(lead, frame);
        add_place(lead, frame);
    }

    void add_site(const Site& site) const {
        const auto& [stack, python, library] = site;
        if (!stack.empty()) add_place("", stack.front());
        if (python && (stack.empty() || *python != stack.front())) add_second_place("from Python, ", *python);
        if (library) add_second_place(library_lead, *library);
    }

    void add_other_lines(const Suspect& suspect) const {
        const auto& lines = suspect.other_lines;
        for (const auto& frame : lines | std::views::take(suspects_shown)) add_short_place("or ", frame);
        if (lines.size() > suspects_shown)
            add(Kind::note, format("It may also be one of {}.", counted(lines.size() - suspects_shown, "more line")));
    }

    void add_arguments(const Suspect& suspect) const {
        if (!suspect.arguments.empty()) add(Kind::fact, format("with ({})", first_arguments(suspect.arguments)));
    }

    void add_suspect(std::size_t number, const Suspect& suspect) const {
        const auto count = suspect.launches == 1 ? "" : format(", {} launches", suspect.launches);
        add(Kind::suspect, format("{}. {}{}", number, shortened(suspect.kernel, kernel_name_width), count));
        const DetailList nested{details, true, true};
        nested.add_site(suspect.site);
        nested.add_other_lines(suspect);
        nested.add(Kind::fact, launch_line(suspect.launch, suspect.stream));
        nested.add_arguments(suspect);
        for (const auto& evidence : suspect.evidence) nested.add(Kind::note, evidence);
    }

    // From the suspect with the index `first` on.
    void add_suspects(const std::vector<Suspect>& suspects, std::size_t first) const {
        if (first == suspects.size()) return;
        if (first == 1 && suspects.front().stands_out) return;  // The message counts them.
        add(Kind::note, first == 0 ? "The suspects, with the likeliest first:" : "The other suspects:");
        for (auto i = first; i < std::min(suspects.size(), suspects_shown); ++i) add_suspect(i + 1, suspects[i]);
        if (suspects.size() > suspects_shown)
            add(Kind::more_suspects,
                format("and {}, which --format json lists", counted(suspects.size() - suspects_shown, "more suspect")));
    }

    void add_related(const RelatedCall& call) const {
        add(Kind::note, call.text);
        const DetailList nested{details, true, is_brief};
        if (call.location) nested.add_second_place("", *call.location);
        if (call.library) nested.add_second_place(library_lead, *call.library);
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
            case Kind::short_place:
                page.line(style::margin, indent + "  --> ", body);
                if (with_source && kind == Kind::place) add_source(page, *frame, indent.size() + 6, look);
                break;
            case Kind::fact:
                page.line(style::margin, indent + "   | ", body);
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
    const auto& suspects = finding.suspects;
    const DetailList list{details, false, !suspects.empty()};
    // The heading stands for the first suspect, if it has that one's kernel.
    const auto* first = !suspects.empty() && suspects.front().kernel == finding.kernel ? &suspects.front() : nullptr;
    list.add_site(finding.site);
    if (first) list.add_other_lines(*first);
    if (finding.witness && finding.witness->location) list.add_second_place("on the GPU, ", *finding.witness->location);
    if (!finding.kernel.empty()) list.add(Kind::fact, shortened(finding.kernel, kernel_name_width));
    const auto stream = first && !first->stream.empty() ? ", on " + first->stream : "";
    if (finding.launch) list.add(Kind::fact, launch_line(*finding.launch, finding.device) + stream);
    if (!finding.launch && !finding.device.empty()) list.add(Kind::fact, "on " + finding.device);
    if (first) list.add_arguments(*first);
    if (finding.origin.rank) list.add(Kind::fact, origin_line(finding));
    for (const auto& note : finding.notes) list.add(Kind::note, note);
    for (const auto& evidence : first ? std::span{first->evidence} : std::span<const std::string>{})
        list.add(Kind::note, evidence);
    list.add_suspects(suspects, first ? 1 : 0);
    for (const auto& call : finding.related) list.add_related(call);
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
