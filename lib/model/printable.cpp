#include "model/printable.h"

#include <algorithm>
#include <array>
#include <bit>

#include "model/text.h"

namespace launchcheck {
namespace {

// The length of the printable character that `rest` begins with, or 0.
std::size_t printable_length(std::string_view rest) {
    const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(i < rest.size() ? rest[i] : 0); };
    if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
    if (byte(0) < 0xc2 || byte(0) > 0xf4) return 0;
    const std::size_t length = std::countl_one(byte(0));
    char32_t point = byte(0) & (0x7f >> length);
    for (std::size_t i = 1; i < length; ++i) {
        if ((byte(i) & 0xc0) != 0x80) return 0;
        point = point << 6 | (byte(i) & 0x3f);
    }
    constexpr std::array<char32_t, 5> least_for_length{0, 0, 0xa0, 0x800, 0x10000};
    const bool breaks_or_turns_a_line = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    const bool is_no_character = (point >= 0xd800 && point <= 0xdfff) || (point | 1) == 0xffff || point > 0x10ffff;
    return point < least_for_length.at(length) || breaks_or_turns_a_line || is_no_character ? 0 : length;
}

}  // namespace

std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        std::size_t run = 0;
        while (const auto length = printable_length(text.substr(run))) run += length;
        result += text.substr(0, run);
        if (run < text.size()) result += launchcheck::text("\\x{:02x}", static_cast<unsigned char>(text[run++]));
        text.remove_prefix(run);
    }
    // GitHub Actions, Azure Pipelines and TeamCity take these for a command, wherever they stand in a line.
    if (result.find("##") == std::string::npos) return result;
    for (const std::string_view start : {"##", "##vso", "##teamcity"})
        result = replaced(result, launchcheck::text("{}[", start), launchcheck::text("{}\\x5b", start));
    return result;
}

std::size_t count_characters(std::string_view text) {
    std::size_t count = 0;
    for (; !text.empty(); ++count) text.remove_prefix(first_characters(text, 1).size());
    return count;
}

std::string_view first_characters(std::string_view text, std::size_t count) {
    std::size_t end = 0;
    for (; count > 0 && end < text.size(); --count) end += std::max<std::size_t>(printable_length(text.substr(end)), 1);
    return text.substr(0, end);
}

}  // namespace launchcheck
