// The formats in which a report can be written.

#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "model/answers.h"
#include "model/report.h"
#include "model/text.h"
#include "results/gate.h"
#include "results/source.h"

namespace launchcheck {

// For XML and HTML, within an element or between double quotes. `plain` is printable, but for line ends.
inline std::string as_xml(std::string_view plain) {
    return replaced(replaced(replaced(replaced(plain, "&", "&amp;"), "<", "&lt;"), ">", "&gt;"), "\"", "&quot;");
}

// What a format may need beside the report.
struct Backdrop {
    SourceRoot root;
    std::span<const RuleSummary> rules;
    FailOn fail_on = FailOn::error;
    bool colour = false;
};

struct Format {
    using Render = std::string(const Report&, const Backdrop&);

    std::string_view name;
    std::array<std::string_view, 2> endings;  // Of the names of files that get it by default.
    Render* render;

    // Each command has these two, also one that answers with no report.
    bool is_text() const { return name == "text"; }
    bool is_json() const { return name == "json"; }
};

std::span<const Format> formats();
inline const Format& text_format() { return formats().front(); }

}  // namespace launchcheck
