#include "report/page.h"

#include <algorithm>

namespace launchcheck {

void Page::table(const std::vector<std::vector<std::string>>& rows, bool has_heading) {
    std::vector<std::size_t> widths;
    for (const auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], printable(row[i]).size());
    }
    for (const auto& row : rows) {
        std::string cells;
        for (std::size_t i = 0; i < row.size(); ++i) cells += text("  {:{}}", printable(row[i]), widths[i]);
        cells.erase(cells.find_last_not_of(' ') + 1);
        text_ += (has_heading && &row == &rows.front() ? painted(style::bold, cells) : cells) + '\n';
    }
}

}  // namespace launchcheck
