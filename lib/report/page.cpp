#include "report/page.h"

namespace launchcheck {

std::string wrapped(std::string_view text, std::size_t indent) {
    constexpr std::size_t width = 110;
    std::string result;
    std::size_t column = indent;
    while (!text.empty()) {
        // What stands in brackets, such as a size or a call, stays on one line.
        std::size_t length = 0;
        for (int depth = 0; length < text.size() && (text[length] != ' ' || depth > 0); ++length) {
            depth += static_cast<int>(text[length] == '(') - static_cast<int>(text[length] == ')');
        }
        if (!result.empty()) {
            // GitHub's runner takes a line that begins with "::" for a command.
            const bool fits = column + 1 + length <= width || text.starts_with("::");
            result += fits ? " " : "\n" + std::string(indent, ' ');
            column = fits ? column + 1 : indent;
        }
        result += text.substr(0, length);
        column += length;
        text.remove_prefix(std::min(length + 1, text.size()));
    }
    return result;
}

// GitHub's runner drops a line's first spaces, of any alphabet, before it looks for "::".
void Page::add(std::string line) {
    const auto first = std::ranges::find_if(line, [](unsigned char each) { return each > ' ' && each < 0x80; });
    if (std::string_view{first, line.end()}.starts_with("::")) line.replace(first, first + 1, "\\x3a");
    text_.append(line) += '\n';
}

void Page::table(const std::vector<std::vector<std::string>>& rows, bool has_heading) {
    std::vector<std::size_t> widths;
    for (const auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], printable(row[i]).size());
    }
    for (const auto& row : rows) {
        std::string cells;
        for (std::size_t i = 0; i < row.size(); ++i) cells += format("  {:{}}", printable(row[i]), widths[i]);
        cells.erase(cells.find_last_not_of(' ') + 1);
        add(has_heading && &row == &rows.front() ? painted(style::bold, cells) : cells);
    }
}

}  // namespace launchcheck
