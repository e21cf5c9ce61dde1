// The report as one page that needs no network and no script.

#include "embedded_styles.h"
#include "model/symbol.h"
#include "report/formats/formats.h"
#include "report/formats/text.h"

namespace launchcheck {
namespace {

enum class PlotSize : std::uint8_t { with_axes, for_a_table };

constexpr std::size_t bar_pitch = 12;
constexpr std::size_t plot_height = 100;  // So that a percent is one unit.

std::string bars_of(const Occupancy& occupancy) {
    const auto own_warps = occupancy.blocks_per_sm == 0 ? 0 : occupancy.warps_per_sm / occupancy.blocks_per_sm;
    std::string bars;
    for (std::size_t i = 0; i < occupancy.warps_by_block_size.size(); ++i) {
        const Occupancy there{.warps_per_sm = occupancy.warps_by_block_size[i],
                              .max_warps_per_sm = occupancy.max_warps_per_sm};
        const auto percent = std::min<std::uint64_t>(occupancy_percent(there), plot_height);
        bars += format(R"(<rect{} x="{}" y="{}" width="{}" height="{}"><title>{} threads: {}%</title></rect>)",
                       i + 1 == own_warps ? R"( class="own")" : "", i * bar_pitch + 1, plot_height - percent,
                       bar_pitch - 2, percent, (i + 1) * warp_size, percent);
    }
    return bars;
}

std::string axes_for(std::size_t bars) {
    const auto width = bars * bar_pitch;
    std::string svg;
    for (const std::size_t percent : {0, 50, 100}) {
        svg += format(R"(<path d="M0 {0}h{1}"/><text x="-4" y="{2}" text-anchor="end">{3}%</text>)",
                      plot_height - percent, width, plot_height - percent + 4, percent);
    }
    for (std::size_t warps = 4; warps <= bars; warps += 4) {
        svg += format(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", warps * bar_pitch - bar_pitch / 2,
                      plot_height + 14, warps * warp_size);
    }
    return svg +
           format(R"(<text x="{}" y="{}" text-anchor="middle">threads in a block</text>)", width / 2, plot_height + 30);
}

// An SVG element with a bar for each size of block. The launch's own has the class "own". Empty if the sizes are not
// known.
std::string occupancy_plot(const Occupancy& occupancy, PlotSize size) {
    const auto bars = occupancy.warps_by_block_size.size();
    if (bars == 0) return "";
    const auto* start = R"(<svg role="img" aria-label="Occupancy for each size of block")";
    if (size == PlotSize::for_a_table) {
        return format(R"({} class="small" viewBox="0 0 {} {}">{}</svg>)", start, bars * bar_pitch, plot_height,
                      bars_of(occupancy));
    }
    return format(R"({} viewBox="-40 -10 {} {}">{}{}</svg>)", start, bars * bar_pitch + 54, plot_height + 46,
                  axes_for(bars), bars_of(occupancy));
}

// All text of the report comes through here. The other functions take and give HTML.
std::string escaped(std::string_view plain) { return as_xml(printable(plain)); }

std::string element(std::string_view name, std::string_view classes, std::string_view content) {
    return format("<{0}{1}>{2}</{0}>", name, classes.empty() ? "" : format(R"( class="{}")", classes), content);
}

std::string paragraph(std::string_view classes, std::string_view plain) {
    return element("p", classes, escaped(plain)) + '\n';
}

std::string section(std::string_view id, std::string_view title, std::string_view content) {
    return content.empty() ? "" : format("<section id=\"{}\">\n<h2>{}</h2>\n{}</section>\n", id, title, content);
}

std::string folded(std::string_view summary, std::string_view content) {
    return format("<details><summary>{}</summary>\n{}</details>\n", summary, content);
}

// The first row is the heading.
std::string html_table(const std::vector<std::vector<std::string>>& rows) {
    std::string html;
    for (const auto& row : rows) {
        std::string cells;
        for (const auto& cell : row) cells += element(&row == &rows.front() ? "th" : "td", "", cell);
        html += element("tr", "", cells) + '\n';
    }
    return element("div", "wide", element("table", "", html)) + '\n';
}

std::string kernel_cell(std::string_view shown, std::string_view whole) {
    return format(R"(<code title="{}">{}</code>)", escaped(whole), escaped(shown));
}

std::string source_html(const Frame& frame, std::string_view classes) {
    if (frame.source.empty() || !frame.line) return "";
    const auto [before, marked, after] = marked_source(frame);
    const auto code = as_xml(before) + element("mark", "", as_xml(marked)) + as_xml(after);
    return element("pre", classes, element("span", "faint", format("{}", *frame.line)) + element("code", "", code)) +
           '\n';
}

std::string detail_html(const Detail& detail) {
    using Kind = Detail::Kind;
    const std::string nested = detail.is_nested ? " nested" : "";
    switch (detail.kind) {
        case Kind::place:
        case Kind::short_place:
            return paragraph("place" + nested, detail.body) + source_html(*detail.frame, trimmed(nested));
        case Kind::fact:
            return paragraph("fact" + nested, detail.body);
        case Kind::suspect:
            return paragraph("fact suspect", detail.body);
        case Kind::fix:
            return element("p", "fix", element("span", "tag", "Fix: ") + escaped(detail.body)) + '\n';
        case Kind::note:
        case Kind::more_suspects:
            break;
    }
    return paragraph(trimmed(nested), detail.body);
}

std::string background_of(const Finding& finding, const Backdrop& backdrop) {
    std::string html;
    if (shortened(finding.kernel, kernel_name_width) != finding.kernel)
        html += folded("The kernel's whole name", paragraph("fact", finding.kernel));
    if (finding.site.stack.size() > 1) {
        std::string frames;
        for (const auto& frame : finding.site.stack) frames += paragraph("fact", place_text(frame));
        html += folded("Stack", frames);
    }
    if (const auto rule = std::ranges::find(backdrop.rules, finding.rule, &RuleSummary::id);
        rule != backdrop.rules.end())
        html += folded("About this rule",
                       paragraph("", rule->summary) + paragraph("fact", "launchcheck explain " + finding.rule));
    return html;
}

std::string label_of(const Finding& finding) {
    return escaped(format("{}[{}]", name_of(finding.severity), finding.rule));
}

std::string link_to(const Finding& finding, std::size_t number) {
    return format(R"(<a class="{}" href="#finding-{}">{}</a>)", name_of(finding.severity), number, label_of(finding));
}

std::string finding_html(const Finding& finding, std::size_t number, const Backdrop& backdrop) {
    auto html = element("h3", "", element("span", "tag", label_of(finding)) + ' ' + escaped(finding.message)) + '\n';
    if (finding.is_suppressed()) html += paragraph("faint", "Suppressed: " + finding.suppressed_for);
    for (const auto& detail : details_of(finding)) html += detail_html(detail);
    if (finding.count > 1) html += paragraph("faint", format("It happened {} times.", finding.count));
    return format("<article class=\"{}\" id=\"finding-{}\">\n{}{}</article>\n", name_of(finding.severity), number, html,
                  background_of(finding, backdrop));
}

std::string findings_html(const Report& report, const Backdrop& backdrop) {
    constexpr std::size_t most_without_a_list = 3;
    std::string list;
    std::string open;
    std::string suppressed;
    for (std::size_t i = 0; i < report.findings.size(); ++i) {
        const auto finding = backdrop.root.relative(report.findings[i]);
        if (finding.is_suppressed()) {
            suppressed += finding_html(finding, i + 1, backdrop);
            continue;
        }
        open += finding_html(finding, i + 1, backdrop);
        const auto* anchor = anchor_of(finding);
        const auto where = anchor ? element("span", "place", escaped(place_text(*anchor))) : "";
        list += element("li", "", format("{} {}", link_to(finding, i + 1), where)) + '\n';
    }
    const auto count = count_suppressed(report);
    return (report.findings.size() - count > most_without_a_list ? element("nav", "", element("ol", "", list)) : "") +
           open + (count == 0 ? "" : folded(counted(count, "suppressed finding"), suppressed));
}

std::string coverage_html(const Report& report, const SourceRoot& root) {
    const auto sentence = coverage_sentence(report);
    if (sentence.empty()) return "";
    auto html = paragraph("", format("{}{}", coverage_heading(report), sentence));
    if (report.coverage.empty()) return html;
    auto entries = report.coverage;
    std::stable_partition(entries.begin(), entries.end(), std::mem_fn(&KernelCoverage::is_gap));
    const auto cell = [](const PropertyCoverage& property) {
        return element("span", property.is_gap() ? "tag warning" : "", name_of(property.checked));
    };
    std::vector<std::vector<std::string>> rows{
        {"kernel", "bounds", "races", "launches checked", "blocks run", "reason and remedy"}};
    for (const auto& entry : entries) {
        const auto& gap = entry.overall();
        auto location = gap.location ? gap.location : entry.location;
        if (location) location->file = root.relative(location->file);
        rows.push_back({kernel_cell(shortened(entry.kernel, kernel_name_width), entry.kernel) +
                            (location ? paragraph("place", place_text(*location)) : ""),
                        cell(entry.bounds), entry.races ? cell(*entry.races) : "",
                        entry.launches == 0 ? "" : format("{} of {}", entry.launches_checked, entry.launches),
                        entry.blocks == 0 ? "" : format("{} of {}", entry.blocks_run, entry.blocks),
                        gap.is_gap() ? escaped(format("{}. {}", gap.reason, gap.remedy)) : ""});
    }
    return html + html_table(rows);
}

// Ranks that made the same findings share a row, so the odd one stands out.
std::string ranks_html(const Report& report) {
    if (report.ranks.size() < 2) return "";
    std::map<std::uint32_t, std::vector<std::size_t>> findings_by_rank;
    for (const auto rank : report.ranks) findings_by_rank[rank];
    for (std::size_t i = 0; i < report.findings.size(); ++i) {
        if (report.findings[i].is_suppressed()) continue;
        for (const auto rank : report.findings[i].ranks) findings_by_rank[rank].push_back(i);
    }
    std::map<std::vector<std::size_t>, Ranks> groups;
    for (const auto& [rank, findings] : findings_by_rank) groups[findings].insert(rank);
    std::vector<std::vector<std::string>> rows{{"ranks", "findings"}};
    for (const auto& [findings, ranks] : groups) {
        std::vector<std::string> links(findings.size());
        std::ranges::transform(findings, links.begin(), [&](auto i) { return link_to(report.findings[i], i + 1); });
        rows.push_back({to_text(ranks), links.empty() ? "none" : joined(links, ", ")});
    }
    return html_table(rows);
}

std::string usage_html(const Usage& usage) {
    auto html = paragraph("", occupancy_sentence(usage.occupancy) + '.');
    if (const auto plot = occupancy_plot(usage.occupancy, PlotSize::with_axes); !plot.empty()) {
        const auto* caption =
            "Occupancy for each size of block, with the same shared memory. This launch's is in blue.";
        html += element("figure", "", plot + element("figcaption", "", caption)) + '\n';
    }
    for (const auto& note : usage_notes(usage)) html += paragraph("", note);
    return html;
}

std::string stats_html(const std::vector<KernelStats>& unsorted) {
    if (unsorted.empty()) return "";
    const auto stats = by_launches(unsorted);
    auto rows = stats_rows(stats);
    rows.front().emplace_back("occupancy by block size");
    for (std::size_t i = 0; i < stats.size(); ++i) {
        auto& row = rows[i + 1];
        row.front() = kernel_cell(row.front(), stats[i].kernel);
        std::transform(row.begin() + 1, row.end(), row.begin() + 1, escaped);
        row.push_back(occupancy_plot(stats[i].occupancy, PlotSize::for_a_table));
    }
    return html_table(rows) + paragraph("faint",
                                        "Each bar is 32 more threads in a block. The blue one is the launch "
                                        "with the lowest occupancy.");
}

}  // namespace

std::string to_html(const Report& report, const Backdrop& backdrop) {
    const auto verdict = escaped(verdict_sentence(report));
    auto body = paragraph("faint", "launchcheck " LAUNCHCHECK_VERSION) + element("h1", "", verdict) + '\n';
    for (const auto& [severity, label, remark] : remarks_on(report))
        body += element("p", name_of(severity), element("span", "tag", format("{}: ", label)) + escaped(remark)) + '\n';
    body += section("findings", "Findings", findings_html(report, backdrop));
    body += section("coverage", "Coverage", coverage_html(report, backdrop.root));
    body += section("ranks", "Ranks", ranks_html(report));
    body += section("occupancy", "Occupancy", report.usage ? usage_html(*report.usage) : "");
    body += section("stats", "Launches by kernel", stats_html(report.stats));
    return format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>launchcheck: {}</title>
<style>
{}</style>
</head>
<body>
{}</body>
</html>
)",
                  verdict, styles::html, body);
}

}  // namespace launchcheck
