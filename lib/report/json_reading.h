// Reads back what json_writing.h writes. Wrong input is thrown as an InputError, or as the library's own exception.

#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/input_error.h"
#include "model/report.h"

namespace launchcheck {

using ParsedJson = nlohmann::json;

ParsedJson parse_json(std::string_view source);

// The library's message, less its own code and any long excerpt.
std::string reason_in(const ParsedJson::exception& error);

std::uint64_t read_count(const ParsedJson& json);
Origin read_origin(const ParsedJson& object);
std::optional<Ending> read_ending(const ParsedJson& object);
Ranks read_ranks(const ParsedJson& object);
Finding read_finding(const ParsedJson& json);
Occupancy read_occupancy(const ParsedJson& json);
KernelStats read_stats(const ParsedJson& json);

template <class Read>
auto field(const ParsedJson& object, const char* key, Read read) -> std::optional<decltype(read(object))> {
    const auto found = object.find(key);
    if (found == object.end()) return std::nullopt;
    return read(*found);
}

// Empty if there is no such field.
template <class Read>
auto list_in(const ParsedJson& object, const char* key, Read read) {
    std::vector<decltype(read(object))> items;
    const auto found = object.find(key);
    if (found == object.end()) return items;
    if (!found->is_array()) throw InputError{std::string{key} + " is not a list"};
    items.reserve(found->size());
    for (const auto& item : *found) items.push_back(read(item));
    return items;
}

inline std::string read_string(const ParsedJson& json) { return json.get<std::string>(); }

}  // namespace launchcheck
