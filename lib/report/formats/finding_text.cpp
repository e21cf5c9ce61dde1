#include <string>
#include <string_view>

#include "model/names.h"
#include "model/symbol.h"
#include "report/formats/details.h"
#include "report/formats/text.h"
#include "report/page.h"
#include "results/paths.h"

namespace launchcheck {
namespace {

//      31 | multiply<<<grid, block>>>(a, b);
//         |         ^^^^^^^^^^^^^^^^^
void add_source(Page& page, const Frame& frame, std::size_t indent, std::string_view look) {
    if (frame.source.empty() || !frame.line) return;
    const auto [before, marked, after] = marked_source(frame);
    const auto number = text("{:{}}{}", "", indent, *frame.line);
    page.line(style::margin, number + " | ", frame.source);
    page.underline(text("{:{}} | {:{}}", "", number.size(), "", count_characters(before)), look,
                   count_characters(marked));
}

void add_details(Page& page, const Finding& finding, bool with_source) {
    using Kind = Detail::Kind;
    const auto look = style::by_severity.at(static_cast<std::size_t>(finding.severity));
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

std::string place_text(const Frame& frame) {
    const auto function = shortened(frame.function, kernel_name_width / 2);
    if (frame.line)
        return text("{}:{}{}{}", display_path(frame.file), *frame.line, function.empty() ? "" : " in ", function);
    if (frame.module.empty()) return text("{}+{:#x}", function, frame.offset.value_or(0));
    const auto address = text("{}+{:#x}", display_path(frame.module), frame.offset.value_or(0));
    return function.empty() ? address : text("{} ({})", function, address);
}

std::string finding_text(const Finding& finding, bool colour) {
    Page page{colour};
    page.headline(style::by_severity.at(static_cast<std::size_t>(finding.severity)),
                  text("{}[{}]", name_of(finding.severity), printable(finding.rule)), finding.message);
    add_details(page, finding, true);
    return page.str() + '\n';
}

std::string finding_body(const Finding& finding) {
    Page page{false};
    page.plain_line(finding.message);
    add_details(page, finding, false);
    if (finding.count > 1) page.line(style::margin, "   = ", text("It happened {} times.", finding.count));
    return page.str().substr(0, page.str().size() - 1);
}

}  // namespace launchcheck
