// Finds which of many patterns a line may match, in one pass over the line.
//
// Only letters are compared, in any case, and a keyword may begin on an earlier line. So spacing, punctuation and
// wrapping hide no match. In turn, a pattern that is found is only a candidate, which its user must still check.

#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace launchcheck {

using PatternPart = std::vector<std::string_view>;  // A line has one of these keywords.

// A pattern has parts in order, with * between two. A part is a keyword, or a choice of several with | between two.
// An example is "nccl*invalid usage|internal error".
std::vector<PatternPart> parts_of(std::string_view pattern);

struct Candidates {
    std::vector<std::size_t> patterns;  // Their indices, in rising order.
    bool may_be_wrapped = false;        // One of them has a keyword with no letter of this line before it.
};

class PatternSearch {
public:
    // A part with no letters is taken to match. Each pattern must have a part with letters.
    explicit PatternSearch(const std::vector<std::string>& patterns);
    PatternSearch(const PatternSearch&) = delete;
    PatternSearch& operator=(const PatternSearch&) = delete;

    // The result is valid until the next call.
    const Candidates& next_line(std::string_view line);

private:
    static constexpr std::size_t alphabet = 26;

    struct Keyword {
        std::size_t pattern;
        std::size_t part;
        bool is_last_part;
        std::size_t letters = 0;
    };

    // The search is an Aho-Corasick automaton. A state stands for the longest start of a keyword that was just read.
    struct State {
        std::vector<Keyword> ending_here;
        std::array<State*, alphabet> next{};
        std::size_t letters = 0;
        State* suffix = nullptr;  // The state of its longest suffix.
    };

    void add(std::string_view text, Keyword keyword);
    void link_states();
    void search(std::size_t count);
    void advance(const State& state, std::size_t letters_read);

    std::deque<State> states_{1};
    State* state_ = &states_.front();

    // Of the current line.
    std::vector<std::uint8_t> letters_;
    std::vector<std::size_t> parts_found_;  // By pattern.
    std::vector<std::size_t> begun_;        // The patterns of which a part was found.
    std::vector<std::pair<const State*, std::size_t>>
        in_second_half_;  // Where a keyword ends, and after how many letters.
    Candidates candidates_;
};

}  // namespace launchcheck
