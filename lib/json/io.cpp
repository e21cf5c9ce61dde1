#include "json/io.h"

namespace launchcheck {

namespace {

// A quote after an odd number of backslashes is part of the string.
std::size_t end_of_string(std::string_view source, std::size_t start) {
    auto end = source.find('"', start + 1);
    while (end != std::string_view::npos && (end - source.find_last_not_of('\\', end - 1)) % 2 == 0)
        end = source.find('"', end + 1);
    return std::min(end, source.size());
}

std::size_t end_of_comment(std::string_view source, std::size_t start) {
    const auto end =
        source.substr(start).starts_with("/*") ? source.find("*/", start + 2) : source.find_first_of("\r\n", start) - 1;
    return std::min(end, source.size()) + 1;
}

// The library's own hook for this takes quadratic time over a long list.
bool is_nested_over(int deepest, std::string_view source) {
    int depth = 0;
    for (std::size_t i = 0; i < source.size() && depth <= deepest; ++i) {
        const char each = source[i];
        if (each == '"') {
            i = end_of_string(source, i);
        } else if (each == '/') {
            i = end_of_comment(source, i);
        } else if (each == '[' || each == '{') {
            ++depth;
        } else if (each == ']' || each == '}') {
            --depth;
        }
    }
    return depth > deepest;
}

}  // namespace

ParsedJson parse_json(std::string_view source, std::string_view fault) {
    constexpr int deepest = 16;  // Our documents are shallower, and deep nesting would overflow the stack.
    refuse_compressed_or_utf16(source);
    if (is_nested_over(deepest, source)) throw InputError{format("{}: it is nested over {} deep", fault, deepest)};
    try {
        return ParsedJson::parse(source, nullptr, true, true);
    } catch (const ParsedJson::exception& error) {
        // Less the library's own code, and any long excerpt.
        const std::string_view message = error.what();
        throw InputError{format("{}: {}", fault, message.substr(message.find(' ') + 1, 200))};
    }
}

const ParsedJson* JsonReader::find(std::string_view key) const {
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
}

void JsonReader::expect(bool holds, std::string_view key, std::string_view what) {
    if (!holds) throw InputError{format("{} must be {}", key, what)};
}

std::uint64_t JsonReader::count_in(std::string_view key, const ParsedJson& json, std::size_t bytes) {
    if (!json.is_number_unsigned())
        throw InputError{format("{} has a {} where a count belongs", key,
                                json.is_number() ? "negative or fractional number" : json.type_name())};
    const auto count = json.get<std::uint64_t>();
    if (bytes < sizeof count && count >> 8 * bytes != 0)
        throw InputError{format("{} has {}, which needs more than {} bits", key, count, 8 * bytes)};
    return count;
}

}  // namespace launchcheck
