// PTX's tokens, types and numbers.

#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

#include "model/text.h"

namespace launchcheck {

// PTX as words and punctuation, without white space and comments. The empty token is the end.
class PtxTokens {
public:
    explicit PtxTokens(std::string_view text) : rest_{text.substr(0, text.find('\0'))} {
        constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
        if (rest_.starts_with(byte_order_mark)) rest_.remove_prefix(byte_order_mark.size());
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

struct Type {
    std::uint8_t bits = 0;  // 1 for a predicate.
    bool is_signed = false;
    bool is_float = false;
    bool is_narrow_float = false;  // Of fewer than 32 bits, alone or in a pair.
};

// "u32" and its like. The type has no bits if the word names none.
inline Type type_named(std::string_view name) {
    if (name == "pred") return {1};
    if (name == "f16" || name == "bf16") return {16, false, true, true};
    if (name == "f16x2" || name == "bf16x2" || name == "tf32") return {32, false, true, true};
    if (name.empty() || std::string_view{"bsuf"}.find(name[0]) == std::string_view::npos) return {};
    const auto bits = whole_number<std::uint8_t>(name.substr(1)).value_or(0);
    return {bits >= 8 && std::has_single_bit(bits) ? bits : std::uint8_t{0}, name[0] == 's', name[0] == 'f'};
}

// A floating-point number that is written as its bits gives those bits.
inline std::optional<std::uint64_t> number_in(std::string_view token) {
    if (token.ends_with('U')) token.remove_suffix(1);
    if (token.size() > 2 && token[0] == '0' && std::string_view{"xXfFdD"}.find(token[1]) != std::string_view::npos)
        return whole_number<std::uint64_t>(token.substr(2), 16);
    return whole_number<std::uint64_t>(token, token.starts_with('0') ? 8 : 10);
}

}  // namespace launchcheck::ptx
