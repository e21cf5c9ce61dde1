// Making and taking apart text, and how the model's values are printed.

#pragma once

// fmt's engine is slow to compile, so text.cpp alone holds it, and other files see only fmt's interface. Its assertions
// would call into the engine.
#define FMT_ASSERT(condition, message) static_cast<void>(sizeof(condition))
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/device.h"
#include "model/kernel.h"
#include "model/launch.h"

namespace launchcheck {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

// As fmt::format. It is an object, so that argument-dependent lookup cannot find std::format beside it.
inline constexpr auto format = []<class... Values>(fmt::format_string<const Values&...> pattern,
                                                   const Values&... values) {
    return format_arguments(pattern, fmt::make_format_args(values...));
};

// "1 launch", "2 launches".
std::string counted(std::uint64_t count, std::string_view noun);
// "byte 8", or "bytes 8 to 11".
std::string byte_range(std::int64_t first, std::uint64_t count);
std::string joined(const std::vector<std::string>& parts, std::string_view separator);
// The parts between separators. There is always one.
std::vector<std::string_view> split(std::string_view text, char separator);

// "a, b and c".
std::string listed(const std::vector<std::string>& parts);

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);
bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes);

inline std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view trimmed(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);
std::string replaced(std::string_view text, std::string_view part, std::string_view by);

// Whether all of `text` fits `pattern`, in which * stands for any text and ? for any one byte. There are no classes
// and no escapes, so a C++ signature matches itself.
bool matches(std::string_view text, std::string_view pattern);

// It is inline, so that the reader of logs gets it with its own option for vectors.
inline void make_lower_case(std::string& text) {
    for (auto& each : text) each = static_cast<char>(each >= 'A' && each <= 'Z' ? each - 'A' + 'a' : each);
}

std::string lower_case(std::string_view text);
// Lower-case letters and digits alone.
std::string squashed(std::string_view text);

std::string to_text(Dim3 size);
std::string to_text(const Launch& launch);
std::string to_text(const Device& device);
std::vector<std::string> limiting_resources(const Occupancy& occupancy);
// "0-3, 7".
std::string to_text(const std::set<std::uint32_t>& numbers);
// "9.0".
std::string to_text(ComputeCapability capability);
// "sm_90".
std::string architecture_name(ComputeCapability capability);
// "12.4" for 12040.
std::string cuda_version_name(int version);

// Nothing, unless all of `digits` is one number that fits.
template <class Number>
std::optional<Number> whole_number(std::string_view digits, int base = 10) {
    Number value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
    return error == std::errc{} && end == digits.end() ? std::optional{value} : std::nullopt;
}

// The same, in hexadecimal after "0x".
template <class Number>
std::optional<Number> decimal_or_hexadecimal(std::string_view text) {
    return text.starts_with("0x") ? whole_number<Number>(text.substr(2), 16) : whole_number<Number>(text);
}

// A ComputeCapability or a PtxVersion from such as "8.6".
template <class Version>
std::optional<Version> parse_dotted(std::string_view text) {
    const auto dot = text.find('.');
    if (dot == std::string_view::npos) return std::nullopt;
    const auto major = whole_number<std::uint32_t>(text.substr(0, dot));
    const auto minor = whole_number<std::uint32_t>(text.substr(dot + 1));
    return major && minor ? std::optional{Version{*major, *minor}} : std::nullopt;
}

// What an enumerator is called in every format. Its type has a function `names_for`, which lists them in their order.
template <class Enum>
requires std::is_enum_v<Enum> std::string_view name_of(Enum value) {
    return names_for(value).at(static_cast<std::size_t>(value));
}

template <class Enum>
std::optional<Enum> value_named(std::string_view name) {
    const auto names = names_for(Enum{});
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? std::nullopt : std::optional{static_cast<Enum>(found - names.begin())};
}

// With control characters and bytes that are not UTF-8 written as \xNN, so that no name can steer a terminal.
std::string printable(std::string_view text);

// These count a character of UTF-8 as one, and so each byte that is none.
std::size_t count_characters(std::string_view text);
std::string_view first_characters(std::string_view text, std::size_t count);

// Drops a terminal's codes for colours. Pasting may have dropped their escape, or spelled it out.
void drop_colours(std::string& text);

}  // namespace launchcheck
