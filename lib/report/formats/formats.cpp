#include "report/formats/formats.h"

#include "report/formats/text.h"

namespace launchcheck {

// Each of these has a file of its own.
Format::Render to_sarif;
Format::Render to_junit;
Format::Render to_github;
Format::Render to_html;

namespace {

std::string as_text(const Report& report, const Backdrop& backdrop) { return report_text(report, backdrop.colour); }
std::string as_json(const Report& report, const Backdrop& backdrop) {
    return to_json(report, backdrop.root.to_relative());
}

}  // namespace

std::span<const Format> formats() {
    // clang-format off
    static constexpr auto all = std::to_array<Format>({
        {"text",   {},                        as_text},
        {"json",   {".json"},                 as_json},
        {"sarif",  {".sarif", ".sarif.json"}, to_sarif},
        {"junit",  {".xml"},                  to_junit},
        {"github", {},                        to_github},
        {"html",   {".html", ".htm"},         to_html},
    });
    // clang-format on
    return all;
}

}  // namespace launchcheck
