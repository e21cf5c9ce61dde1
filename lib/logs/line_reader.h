// Reads a log a line at a time. One search finds the few recognisers that a line can concern, and only those run.

#pragma once

#include <string_view>
#include <vector>

#include "logs/pattern_search.h"
#include "logs/recogniser.h"

namespace launchcheck {

class LineReader {
public:
    // `exhaustive` gives every line to every recogniser. The results are the same, which the tests check.
    enum class Mode : std::uint8_t { searching, exhaustive };

    explicit LineReader(Mode mode = Mode::searching);

    // Nothing, for a line that concerns no recogniser. The contents are valid until the next call.
    LineContents* read(std::string_view as_written);

    // The line that was read last, and the one before it.
    const LogLine& line() const { return lines_[current_]; }
    const LogLine& line_before() const { return lines_[1 - current_]; }

private:
    std::vector<Recogniser> recognisers_;
    PatternSearch search_;
    std::optional<Candidates> all_;  // In the exhaustive mode.
    std::array<LogLine, 2> lines_;
    std::size_t current_ = 0;
    LineContents contents_;
    bool may_go_on_ = false;  // The last line has no error, so it may hold the start of an error's text.
};

}  // namespace launchcheck
