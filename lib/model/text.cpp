#define FMT_HEADER_ONLY
#include "model/text.h"

#include <fmt/format.h>

#include <bit>
#include <cctype>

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
    const bool breaks_or_reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    const bool is_no_character = (point >= 0xd800 && point <= 0xdfff) || (point | 1) == 0xffff || point > 0x10ffff;
    return point < least_for_length.at(length) || breaks_or_reorders || is_no_character ? 0 : length;
}

}  // namespace

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
    return fmt::vformat(pattern, arguments);
}

std::string counted(std::uint64_t count, std::string_view noun) {
    if (count == uncountable) return format("2^64 or more {}s", noun);
    return format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with("ch") || noun.ends_with("ss") ? "es" : "s");
}

std::string byte_range(std::int64_t first, std::uint64_t count) {
    if (count == 1) return format("byte {}", first);
    return format("bytes {} to {}", first, first + static_cast<std::int64_t>(count) - 1);
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
    std::string result;
    for (const auto& part : parts) {
        if (&part != &parts.front()) result += separator;
        result += part;
    }
    return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    for (auto at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
        parts.push_back(text.substr(0, at));
        text.remove_prefix(at + 1);
    }
    parts.push_back(text);
    return parts;
}

std::string listed(const std::vector<std::string>& parts) {
    if (parts.size() < 2) return joined(parts, "");
    return joined({parts.begin(), parts.end() - 1}, ", ") + " and " + parts.back();
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != std::string_view::npos; });
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r";
    const auto first = text.find_first_not_of(blanks);
    return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string_view without_byte_order_mark(std::string_view text) {
    return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

std::string replaced(std::string_view text, std::string_view part, std::string_view by) {
    std::string result;
    for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part)) {
        result.append(text.substr(0, at)).append(by);
        text.remove_prefix(at + part.size());
    }
    return result.append(text);
}

bool matches(std::string_view text, std::string_view pattern) {
    // Only the latest * is ever tried again, which keeps a pattern of many from taking exponential time.
    std::optional<std::pair<std::size_t, std::size_t>> retry;
    std::size_t in_pattern = 0;
    for (std::size_t in_text = 0; in_text < text.size();) {
        const bool has_more = in_pattern < pattern.size();
        if (has_more && pattern[in_pattern] == '*') {
            retry = {in_text, ++in_pattern};
        } else if (has_more && (pattern[in_pattern] == '?' || pattern[in_pattern] == text[in_text])) {
            ++in_pattern;
            ++in_text;
        } else if (retry) {
            in_text = ++retry->first;
            in_pattern = retry->second;
        } else {
            return false;
        }
    }
    return pattern.find_first_not_of('*', in_pattern) == std::string_view::npos;
}

std::string lower_case(std::string_view text) {
    std::string result{text};
    make_lower_case(result);
    return result;
}

std::string squashed(std::string_view text) {
    auto result = lower_case(text);
    std::erase_if(result, [](unsigned char each) { return std::isalnum(each) == 0; });
    return result;
}

std::string to_text(ComputeCapability capability) { return format("{}.{}", capability.major, capability.minor); }

std::string to_text(Dim3 size) { return format("({}, {}, {})", size.x, size.y, size.z); }

std::string to_text(const Launch& launch) {
    auto result = format("grid {}, block {}", to_text(launch.grid), to_text(launch.block));
    if (launch.cluster) result += ", cluster " + to_text(*launch.cluster);
    if (launch.shared != 0) result += format(", {} bytes shared", launch.shared);
    if (launch.cooperative) result += ", cooperative";
    return result;
}

std::string to_text(const Device& device) {
    auto architecture = architecture_name(device.compute_capability);
    if (device.name.empty()) return architecture;
    return format("{}{} ({})", device.index ? format("GPU {}, ", *device.index) : "", device.name, architecture);
}

std::vector<std::string> limiting_resources(const Occupancy& occupancy) {
    std::vector<std::string> names;
    for (const auto resource : resources) {
        if (occupancy.limited_by(resource)) names.emplace_back(name_of(resource));
    }
    return names;
}

std::string to_text(const std::set<std::uint32_t>& numbers) {
    std::vector<std::string> runs;
    for (auto next = numbers.begin(); next != numbers.end();) {
        const auto first = *next;
        auto last = first;
        while (++next != numbers.end() && *next == last + 1) ++last;
        runs.push_back(first == last ? format("{}", first) : format("{}-{}", first, last));
    }
    return joined(runs, ", ");
}

std::string cuda_version_name(int version) { return format("{}.{}", version / 1000, version % 1000 / 10); }

std::string architecture_name(ComputeCapability capability) {
    return format("sm_{}{}", capability.major, capability.minor);
}

std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        std::size_t run = 0;
        while (const auto length = printable_length(text.substr(run))) run += length;
        result += text.substr(0, run);
        if (run < text.size()) result += format("\\x{:02x}", static_cast<unsigned char>(text[run++]));
        text.remove_prefix(run);
    }
    // GitHub Actions, Azure Pipelines and TeamCity take these for a command, wherever they stand in a line.
    if (result.find("##") == std::string::npos) return result;
    for (const std::string_view start : {"##", "##vso", "##teamcity"})
        result = replaced(result, format("{}[", start), format("{}\\x5b", start));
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

void drop_colours(std::string& text) {
    for (auto at = text.find('['); at != std::string::npos; at = text.find('[', at)) {
        auto start = at++;
        auto end = at;
        while ((text[end] >= '0' && text[end] <= '9') || text[end] == ';') ++end;
        if (text[end] != 'm' && (text[end] != 'K' || end != at)) continue;
        const std::string_view before{text.data(), start};
        for (const std::string_view escape : {"\033", "^[", "\\033", "\\e", "\\x1b", "\\u001b", "ESC"})
            start -= before.ends_with(escape) ? escape.size() : 0;
        if (start + 1 == end) continue;  // A bare "[m" may be the start of "[main]".
        text.erase(start, end + 1 - start);
        at = start;
    }
}

}  // namespace launchcheck
