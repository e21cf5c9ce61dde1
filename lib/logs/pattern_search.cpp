#include "logs/pattern_search.h"

#include <algorithm>
#include <iterator>
#include <stdexcept>

#include "model/text.h"

namespace launchcheck {
namespace {

// 0 to 25 for a letter in either case, and more for any other byte.
std::uint8_t place_in_alphabet(char byte) { return static_cast<std::uint8_t>((byte | ('a' - 'A')) - 'a'); }

}  // namespace

PatternSearch::PatternSearch(const std::vector<std::string>& patterns) : parts_found_(patterns.size()) {
    const auto has_no_letter = [](std::string_view text) {
        return std::ranges::all_of(text, [](char each) { return place_in_alphabet(each) >= alphabet; });
    };
    for (std::size_t pattern = 0; pattern < patterns.size(); ++pattern) {
        auto parts = split(patterns[pattern], '*');
        std::erase_if(parts, [&](auto part) { return std::ranges::any_of(split(part, '|'), has_no_letter); });
        if (parts.empty()) throw std::logic_error{"a pattern has no letter: " + patterns[pattern]};
        for (std::size_t part = 0; part < parts.size(); ++part) {
            for (const auto text : split(parts[part], '|')) add(text, {pattern, part, part + 1 == parts.size()});
        }
    }
    link_states();
}

void PatternSearch::add(std::string_view text, Keyword keyword) {
    auto* state = &states_.front();
    for (const char each : text) {
        if (place_in_alphabet(each) >= alphabet) continue;
        auto*& next = state->next[place_in_alphabet(each)];
        if (!next) next = &states_.emplace_back();
        state = next;
        ++keyword.letters;
    }
    state->ending_here.push_back(keyword);
}

// Where no keyword goes on with a letter, a state does as its longest suffix does. Shorter states are linked first.
void PatternSearch::link_states() {
    std::vector queue{&states_.front()};
    for (std::size_t i = 0; i < queue.size(); ++i) {
        auto* const state = queue[i];
        for (std::size_t letter = 0; letter < alphabet; ++letter) {
            auto* const from_suffix = state->suffix ? state->suffix->next[letter] : state;
            if (auto* const longer = state->next[letter]) {
                longer->suffix = from_suffix;
                std::ranges::copy(from_suffix->ending_here, std::back_inserter(longer->ending_here));
                queue.push_back(longer);
            } else {
                state->next[letter] = from_suffix;
            }
        }
    }
}

void PatternSearch::advance(const State& state, std::size_t letters_read) {
    for (const auto& keyword : state.ending_here) {
        auto& found = parts_found_[keyword.pattern];
        if (found != keyword.part) continue;
        if (found++ == 0) begun_.push_back(keyword.pattern);
        if (!keyword.is_last_part) continue;
        candidates_.patterns.push_back(keyword.pattern);
        if (letters_read <= keyword.letters) candidates_.may_be_wrapped = true;
    }
}

const Candidates& PatternSearch::next_line(std::string_view line) {
    for (const auto pattern : begun_) parts_found_[pattern] = 0;
    begun_.clear();
    candidates_.patterns.clear();
    candidates_.may_be_wrapped = false;

    // Each step of the automaton waits for the one before, so it is quicker to pick the letters out first.
    if (letters_.size() < line.size()) letters_.resize(line.size());
    auto* const letters = letters_.data();
    std::size_t count = 0;
#pragma GCC unroll 8
    for (const char each : line) {
        const auto letter = place_in_alphabet(each);
        letters[count] = letter;
        count += letter < alphabet ? 1 : 0;
    }
    auto* state = state_;
    for (std::size_t i = 0; i < count; ++i) {
        state = state->next[letters[i]];
        if (!state->ending_here.empty()) advance(*state, i + 1);
    }
    state_ = state;
    std::ranges::sort(candidates_.patterns);
    return candidates_;
}

}  // namespace launchcheck
