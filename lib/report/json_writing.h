// The values that several JSON documents hold.

#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <string_view>

#include "model/finding.h"
#include "model/kernel_stats.h"
#include "model/report.h"
#include "model/text.h"

namespace launchcheck {

using Json = nlohmann::ordered_json;

// Nobody reads more findings than these, and without layout they take half the room.
inline constexpr std::size_t most_laid_out = 1000;

// With an `indent` of -1 it is one line. Bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& json, int indent);

// A field that does not apply is absent.
inline void put(Json& object, const char* key, std::string_view value) {
    if (!value.empty()) object[key] = value;
}

template <class Number>
void put(Json& object, const char* key, const std::optional<Number>& value) {
    if (value) object[key] = *value;
}

void put(Json& object, const Origin& origin);
void put(Json& object, const Ending& ending);

Json json_of(Dim3 size);
Json json_of(const Finding& finding);
Json json_of(const Occupancy& occupancy);
Json json_of(const KernelStats& stats);

// An object that ends in lists of up to a million items, each of which is written by itself, so no tree holds them all.
class LongDocument {
public:
    explicit LongDocument(const Json& head);

    void begin_list(std::string_view key);
    // Items as `item_text` gives them, one after another.
    void add(std::string_view items);
    static std::string item_text(const Json& item, int indent);
    std::string str() &&;

private:
    void end_list();

    std::string text_;
    std::optional<bool> has_items_;  // For the open list.
};

}  // namespace launchcheck
