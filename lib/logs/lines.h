// The lines of a log, and their words.

#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace launchcheck {

// Calls `use` with each line of a log and its number, in constant memory. A carriage return also ends a line, as in a
// progress bar, but does not count as one. A line of over 16 KiB comes in overlapping parts. Colour codes and NUL bytes
// are dropped, and a no-break space becomes a plain one.
void for_each_line(std::istream& log, const std::function<void(std::string_view, std::uint64_t)>& use);

using LineWords = std::vector<std::string_view>;

inline bool is_in_word(char each) {
    return (each >= 'a' && each <= 'z') || (each >= 'A' && each <= 'Z') || (each >= '0' && each <= '9') || each == '_';
}

// The word that the text begins with.
inline std::string_view first_word(std::string_view text) {
    return {text.begin(), std::ranges::find_if_not(text, [](char each) { return is_in_word(each); })};
}

// Runs of letters, digits and underscores.
LineWords words_of(std::string_view line);

// Whether a word that begins with `prefix` passes `test`. This is far quicker than a search of all words.
template <class Test>
bool has_word(std::string_view line, std::string_view prefix, const Test& test) {
    for (auto at = line.find(prefix); at != std::string_view::npos; at = line.find(prefix, at + 1)) {
        if ((at == 0 || !is_in_word(line[at - 1])) && test(first_word(line.substr(at)))) return true;
    }
    return false;
}

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
    return std::ranges::find(choices, word) != choices.end();
}

// The rest of a line, past the first of `labels` that it has.
inline std::optional<std::string_view> after(std::string_view line, std::initializer_list<std::string_view> labels) {
    for (const auto label : labels) {
        if (const auto at = line.find(label); at != std::string_view::npos) return line.substr(at + label.size());
    }
    return std::nullopt;
}

// A line without what logging it as JSON or pasting it has left: spelled-out line ends and colour codes.
class LogLine {
public:
    // Reuses the memory of the line that it held before.
    void assign(std::string_view as_written);

    std::string_view text() const { return text_; }
    // In lower case. Few lines need that, so it is made at the first call.
    std::string_view lower() const;

private:
    std::string text_;
    mutable std::string lower_;
};

}  // namespace launchcheck
