#include "logs/pattern_search.h"

#include <algorithm>
#include <iterator>
#include <stdexcept>

#include "model/text.h"

namespace launchcheck {
namespace {

// 1 for a letter, and 0 for any other byte.
constexpr auto letters_in = [] {
    std::array<std::size_t, 256> table{};
    for (char letter = 'a'; letter <= 'z'; ++letter) table[letter] = table[letter - 'a' + 'A'] = 1;
    return table;
}();

bool is_letter(unsigned char byte) { return letters_in[byte] != 0; }

// From 0 to 25, in either case.
std::size_t place_of(std::size_t letter) { return letter % 32 - 1; }

}  // namespace

std::vector<PatternPart> parts_of(std::string_view pattern) {
    std::vector<PatternPart> parts;
    for (const auto part : split(pattern, '*')) parts.push_back(split(part, '|'));
    return parts;
}

PatternSearch::PatternSearch(const std::vector<std::string>& patterns) : parts_found_(patterns.size()) {
    const auto has_no_letter = [](std::string_view text) { return std::ranges::none_of(text, is_letter); };
    for (std::size_t pattern = 0; pattern < patterns.size(); ++pattern) {
        auto parts = parts_of(patterns[pattern]);
        std::erase_if(parts, [&](const auto& part) { return std::ranges::any_of(part, has_no_letter); });
        if (parts.empty()) throw std::logic_error{"a pattern has no letter: " + patterns[pattern]};
        for (std::size_t part = 0; part < parts.size(); ++part) {
            for (const auto text : parts[part]) add(text, {pattern, part, part + 1 == parts.size()});
        }
    }
    link_states();
}

void PatternSearch::add(std::string_view text, Keyword keyword) {
    auto* state = &states_.front();
    for (const char each : text) {
        if (!is_letter(each)) continue;
        auto*& next = state->next[place_of(each)];
        if (!next) next = &states_.emplace_back();
        state = next;
        state->letters = ++keyword.letters;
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

// Each step of the automaton waits for the one before. So the line's two halves are read side by side, and the first
// reader goes on past the middle only for as long as a keyword may lie across it.
void PatternSearch::search(std::size_t count) {
    const auto* const letters = letters_.data();
    const auto half = count / 2;
    const auto middle = count - half;
    auto* first = state_;
    auto* second = &states_.front();
    in_second_half_.clear();
    std::size_t i = 0;
    for (; i < half; ++i) {
        first = first->next[place_of(letters[i])];
        second = second->next[place_of(letters[middle + i])];
        if (!first->ending_here.empty()) [[unlikely]]
            advance(*first, i + 1);
        if (!second->ending_here.empty()) [[unlikely]]
            in_second_half_.emplace_back(second, middle + i + 1);
    }
    for (; i < count && middle + first->letters > i; ++i) {
        first = first->next[place_of(letters[i])];
        if (!first->ending_here.empty()) advance(*first, i + 1);
    }
    for (const auto& [state, letters_read] : in_second_half_) {
        if (letters_read > i) advance(*state, letters_read);
    }
    state_ = i == count ? first : second;
}

const Candidates& PatternSearch::next_line(std::string_view line) {
    for (const auto pattern : begun_) parts_found_[pattern] = 0;
    begun_.clear();
    candidates_.patterns.clear();
    candidates_.may_be_wrapped = false;

    // The letters are picked out with no branch, which would often be mispredicted.
    if (letters_.size() < line.size()) letters_.resize(line.size());
    auto* const letters = letters_.data();
    std::size_t count = 0;
#pragma GCC unroll 8
    for (const unsigned char each : line) {
        letters[count] = each;
        count += letters_in[each];
    }
    search(count);
    std::ranges::sort(candidates_.patterns);
    return candidates_;
}

}  // namespace launchcheck
