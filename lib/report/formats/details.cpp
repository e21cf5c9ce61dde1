#include "report/formats/details.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "model/printable.h"
#include "model/symbol.h"
#include "model/text.h"
#include "report/formats/text.h"

namespace launchcheck {
namespace {

std::string launch_line(const Launch& launch, const std::string& where) {
    return text("<<<{}>>>{}{}{}", to_text(launch), launch.graph_node ? " as a graph node" : "",
                where.empty() ? "" : " on ", where);
}

std::string origin_line(const Finding& finding) {
    const auto& [host, pid, rank] = finding.origin;
    const auto first = text("rank {}{} on {}", *rank, pid ? text(", process {}", *pid) : "", host);
    if (finding.ranks.size() < 2) return "in " + first;
    constexpr std::size_t longest_list = 60;
    const auto list = to_text(finding.ranks);
    return text("in {} ranks{}, such as {}", finding.ranks.size(),
                list.size() <= longest_list ? text(" ({})", list) : "", first);
}

// Adds details at one depth.
struct DetailList {
    using Kind = Detail::Kind;

    std::vector<Detail>& details;
    bool is_nested = false;

    void add(Kind kind, std::string body) const { details.push_back({kind, std::move(body), is_nested}); }

    void add_place(std::string_view lead, const Frame& frame) const {
        details.push_back({Kind::place, text("{}{}", lead, place_text(frame)), is_nested, &frame});
    }

    void add_site(std::string_view lead, const Site& site) const {
        const auto& [stack, python] = site;
        if (!stack.empty()) add_place(lead, stack.front());
        if (python && (stack.empty() || *python != stack.front())) add_place("from Python, ", *python);
    }

    void add_suspect(std::size_t number, const Suspect& suspect) const {
        const auto count = suspect.launches == 1 ? "" : text(", {} launches", suspect.launches);
        add(Kind::suspect, text("{}. {}{}", number, shortened(suspect.kernel, kernel_name_width), count));
        const DetailList nested{details, true};
        nested.add(Kind::fact, launch_line(suspect.launch, suspect.stream));
        if (!suspect.arguments.empty()) nested.add(Kind::arguments, text("with ({})", suspect.arguments));
        nested.add_site(suspect.site_is_exact ? "" : "first launched from ", suspect.site);
        for (const auto& evidence : suspect.evidence) nested.add(Kind::note, evidence);
    }
};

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
        list.add(Kind::more_suspects,
                 text("and {}, which --format json lists", counted(suspects.size() - suspects_shown, "more suspect")));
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

}  // namespace launchcheck
