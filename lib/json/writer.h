// A type has one list of its JSON fields: a function `fields(io, value)`, which a JsonWriter or a JsonReader runs.

#pragma once

#include <nlohmann/json.hpp>

#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "json/documents.h"
#include "model/names.h"

namespace launchcheck {

using Json = nlohmann::ordered_json;

// The value of a list of fields. Only a reader may change it.
template <class Io, class Value>
using Subject = std::conditional_t<Io::reads, Value, const Value>&;

enum class Layout : std::uint8_t { indented, one_line };

// Nobody reads over a thousand items, and on one line they take half the room.
inline Layout layout_for(std::size_t items) { return items <= 1000 ? Layout::indented : Layout::one_line; }

// Bytes that are not UTF-8 become U+FFFD. All but ASCII is escaped, since a terminal obeys some such characters.
inline std::string dump(const Json& json, Layout layout) {
    return json.dump(layout == Layout::indented ? 2 : -1, ' ', true, Json::error_handler_t::replace) + '\n';
}

class JsonWriter {
public:
    static constexpr bool reads = false;

    explicit JsonWriter(const PathMap* paths = nullptr) : paths_{paths} {}

    // It is always written, and a reader needs it.
    template <class Value>
    void required(std::string_view key, const Value& value) {
        members_.emplace_back(key, json_of(value));
    }

    // It is always written, and a reader does without it.
    template <class Value>
    void defaulted(std::string_view key, const Value& value) {
        required(key, value);
    }

    // It is left out where it is absent, empty, false or 0.
    template <class Value>
    void optional(std::string_view key, const Value& value) {
        if (is_set(value)) required(key, value);
    }

    // It follows from other fields, so it is not read.
    template <class Value>
    void derived(std::string_view key, const Value& value) {
        required(key, value);
    }

    void path(std::string_view key, const std::string& path) {
        optional(key, paths_ && *paths_ ? (*paths_)(path) : path);
    }

    // The value's own fields stand among these. A reader knows it by the first of them.
    template <class Value>
    void inlined(std::string_view /*first_key*/, const std::optional<Value>& value) {
        if (value) fields(*this, *value);
    }

    // An object that has no type of its own.
    template <class List>
    void group(std::string_view key, const List& list) {
        members_.emplace_back(key, object_of(list));
    }

    // An ordered object copies all that it holds whenever it grows, so it is made once its members are known.
    template <class List>
    Json object_of(const List& list) const {
        JsonWriter inner{paths_};
        list(inner);
        return std::move(inner).object();
    }

    template <class Value>
    Json json_of(const Value& value) const {
        if constexpr (std::is_arithmetic_v<Value> || std::is_convertible_v<Value, std::string_view>) {
            return value;
        } else if constexpr (std::is_enum_v<Value>) {
            return name_of(value);
        } else if constexpr (std::is_same_v<Value, Dim3>) {
            return Json::array_t{value.x, value.y, value.z};
        } else if constexpr (requires { *value; }) {
            return json_of(*value);
        } else if constexpr (requires { value.begin()->second; }) {
            return object_of([&](JsonWriter& io) {
                for (const auto& [key, item] : value) io.required(key, item);
            });
        } else if constexpr (requires { value.begin(); }) {
            Json::array_t items;
            items.reserve(value.size());
            for (const auto& item : value) items.push_back(json_of(item));
            return items;
        } else {
            return object_of([&](JsonWriter& io) { fields(io, value); });
        }
    }

private:
    template <class Value>
    static bool is_set(const Value& value) {
        if constexpr (requires { value.empty(); }) {
            return !value.empty();
        } else {
            return static_cast<bool>(value);
        }
    }

    Json object() && {
        return Json::object_t{std::make_move_iterator(members_.begin()), std::make_move_iterator(members_.end())};
    }

    const PathMap* paths_;
    std::vector<std::pair<std::string, Json>> members_;
};

}  // namespace launchcheck
