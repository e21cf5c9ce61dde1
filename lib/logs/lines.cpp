#include "logs/lines.h"

#include <iterator>

#include "model/text.h"

namespace launchcheck {

void for_each_line(std::istream& log, const std::function<void(std::string_view, std::uint64_t)>& use) {
    constexpr std::size_t longest = 16384;  // Bounds the memory for a log with no line ends.
    constexpr std::size_t overlap = 1024;   // Longer than any message, so one part holds all of it.
    std::string line;
    std::uint64_t number = 1;
    bool in_colour_code = false;
    for (std::istreambuf_iterator<char> next{log}, end; next != end; ++next) {
        const char each = *next;
        if (each == '\n' || each == '\r') {
            if (!line.empty()) use(line, number);
            line.clear();
            number += each == '\n' ? 1 : 0;
            in_colour_code = false;
        } else if (in_colour_code || each == '\033') {
            in_colour_code = each < 'A' || each == '[';  // A code ends with a letter.
        } else if (each == '\xa0' && line.ends_with('\xc2')) {
            line.back() = ' ';
        } else if (each != '\0') {
            line += each;
        }
        if (line.size() < longest) continue;
        use(line, number);
        line.erase(0, longest - overlap);
    }
    if (!line.empty()) use(line, number);
}

std::string without_escapes(std::string_view line) {
    return replaced(replaced(without_colours(line), "\\n", " "), "\\t", " ");
}

}  // namespace launchcheck
