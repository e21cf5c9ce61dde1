#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/finding.h"
#include "model/text.h"

namespace launchcheck {

// Select Graphic Rendition codes.
namespace style {
inline constexpr std::string_view bold = "1";
inline constexpr std::string_view margin = "1;34";
inline constexpr std::string_view good = "1;32";
inline constexpr std::string_view bad = "1;31";

constexpr std::string_view of(Severity severity) {
    return severity == Severity::error ? bad : severity == Severity::warning ? "1;33" : "1;36";
}
}  // namespace style

// Breaks `text` at spaces to fit a screen. Each line begins in column `indent`.
std::string wrapped(std::string_view text, std::size_t indent);

// Text for a terminal. A body may hold anything: it is made printable.
class Page {
public:
    explicit Page(bool colour) : colour_{colour} {}

    void headline(std::string_view look, std::string_view label, std::string_view body) {
        add(painted(look, label) + painted(style::bold, ": " + printable(body)));
    }

    void line(std::string_view look, std::string_view label, std::string_view body) {
        add(painted(look, label) + printable(body));
    }

    void paragraph(std::string_view look, std::string_view label, std::string_view body) {
        add(painted(look, label) + wrapped(printable(body), label.size()));
    }

    void underline(std::string_view margin, std::string_view look, std::size_t length) {
        add(painted(style::margin, margin) + painted(look, std::string(length, '^')));
    }

    // In columns. The first row is the heading, if `has_heading`.
    void table(const std::vector<std::vector<std::string>>& rows, bool has_heading);

    void plain_line(std::string_view body) { add(printable(body)); }
    void blank_line() { text_ += '\n'; }

    const std::string& str() const& { return text_; }
    std::string str() && { return std::move(text_); }

private:
    void add(std::string line);

    std::string painted(std::string_view look, std::string_view content) const {
        return colour_ ? format("\033[{}m{}\033[0m", look, content) : std::string{content};
    }

    bool colour_;
    std::string text_;
};

}  // namespace launchcheck
