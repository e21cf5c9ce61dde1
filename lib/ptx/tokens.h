#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace launchcheck {

// PTX as words and single marks, without white space and comments. The empty token is the end.
class PtxTokens {
public:
    explicit PtxTokens(std::string_view text) : rest_{text.substr(0, text.find('\0'))} {
        if (constexpr std::string_view mark = "\xEF\xBB\xBF"; rest_.starts_with(mark)) rest_.remove_prefix(mark.size());
    }

    std::string_view next() {
        skip_blanks();
        std::size_t length =
            std::ranges::find_if_not(rest_, [](unsigned char each) { return word_letters[each]; }) - rest_.begin();
        if (rest_.starts_with('"')) length = std::min(rest_.find('"', 1), rest_.size() - 1) + 1;
        const auto token = rest_.substr(0, std::max<std::size_t>(length, 1));
        rest_.remove_prefix(token.size());
        return token;
    }

    bool accept(std::string_view token) {
        skip_blanks();
        if (!rest_.starts_with(token)) return false;
        auto ahead = *this;
        if (ahead.next() != token) return false;
        *this = ahead;
        return true;
    }

    std::string_view rest() const { return rest_; }

    void skip(std::size_t count) { rest_.remove_prefix(std::min(count, rest_.size())); }

    void skip_past_token(std::string_view end) {
        for (auto token = next(); !token.empty() && token != end;) token = next();
    }

    void skip_past(std::string_view end) {
        const auto at = rest_.find(end, 2);
        rest_.remove_prefix(at == std::string_view::npos ? rest_.size() : at + end.size());
    }

private:
    static constexpr auto word_letters = [] {
        std::array<bool, 256> letters{};
        for (const char each : std::string_view{"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$%"})
            letters[each] = true;
        return letters;
    }();

    void skip_blanks() {
        while (!rest_.empty()) {
            if (const char first = rest_.front(); first == ' ' || (first >= '\t' && first <= '\r')) {
                rest_.remove_prefix(1);
            } else if (first == '/' && rest_.starts_with("//")) {
                skip(std::ranges::find_if(rest_, [](char each) { return each == '\n' || each == '\r'; }) -
                     rest_.begin());
            } else if (first == '/' && rest_.starts_with("/*")) {
                skip_past("*/");
            } else {
                break;
            }
        }
    }

    std::string_view rest_;
};

}  // namespace launchcheck

namespace launchcheck::ptx {

// PTX's types and numbers.

struct Type {
    std::uint8_t bits = 0;  // 1 for a predicate.
    bool is_signed = false;
    bool is_float = false;
    bool is_narrow_float = false;  // Of fewer than 32 bits, alone or in a pair.
};

// "u32" and its like. It has no bits if the word is no type.
Type type_named(std::string_view name);

// A floating-point number that is written as its bits gives those.
std::optional<std::uint64_t> number_in(std::string_view token);

}  // namespace launchcheck::ptx
