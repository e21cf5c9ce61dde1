// Reads the lines of a log, and finds CUDA's errors in them.

#pragma once

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <functional>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "errors/errors.h"
#include "model/answers.h"

namespace launchcheck {

// Calls `use` with each line of a log and its number, in constant memory. A carriage return also ends a line, as in a
// progress bar, but does not count as one. A line of over 16 KiB comes in overlapping parts. Colour codes and NUL bytes
// are dropped, and a no-break space becomes a plain one.
void for_each_line(std::istream& log, const std::function<void(std::string_view, std::uint64_t)>& use);

// A line without what logging it as JSON or pasting it has left: spelled-out line ends and colour codes.
std::string without_escapes(std::string_view line);

using LineWords = std::vector<std::string_view>;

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

// Runs of letters, digits and underscores.
inline LineWords words_of(std::string_view line) {
    const auto is_in_word = [](unsigned char each) { return std::isalnum(each) != 0 || each == '_'; };
    LineWords words;
    for (auto start = line.begin(); (start = std::find_if(start, line.end(), is_in_word)) != line.end();) {
        const auto end = std::find_if_not(start, line.end(), is_in_word);
        words.emplace_back(start, end);
        start = end;
    }
    return words;
}

struct Mention {
    const ErrorCode* error = nullptr;
    bool by_old_number = false;  // Known only by the number that it had up to CUDA 10.0.
    bool ambiguous = false;      // Known only by a number that has meant two things.
};

// Whether a line may hold an error or a message at all. Most lines of a log fail this quickly.
bool is_worth_reading(std::string_view lower_case_line);

// The CUDA errors in a line of a log. A name is trusted over CUDA's text, and that over a number, since the numbers
// changed with CUDA 10.1 and libraries print codes of their own.
std::vector<Mention> errors_in(std::string_view line);

// The error whose text a terminal or a mail has broken between two lines.
const ErrorCode* error_across(std::string_view first, std::string_view second);

ExplainedError explained(const Mention& mention);

// Each meaning that a number has had. Throws InputError if it has had none.
Explained explain_number(int number);

// The error that has just this text, in any letter case.
const ErrorCode* error_with_text(std::string_view text);

}  // namespace launchcheck
