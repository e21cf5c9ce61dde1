// A type has one list of its JSON fields: a function `fields(io, value)`, which a JsonWriter or a JsonReader runs.
// A reader throws wrong input as an InputError.

#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "json/documents.h"
#include "model/input.h"
#include "model/text.h"

namespace launchcheck {

using Json = nlohmann::ordered_json;

// The value of a list of fields. Only a reader may change it.
template <class Io, class Value>
using Subject = std::conditional_t<Io::reads, Value, const Value>&;

enum class JsonLayout : std::uint8_t { indented, one_line };

// Nobody reads over a thousand items, and on one line they take half the room.
inline JsonLayout layout_for(std::size_t items) { return items <= 1000 ? JsonLayout::indented : JsonLayout::one_line; }

// Bytes that are not UTF-8 become U+FFFD. All but ASCII is escaped, since a terminal obeys some such characters.
inline std::string dump(const Json& json, JsonLayout layout) {
    return json.dump(layout == JsonLayout::indented ? 2 : -1, ' ', true, Json::error_handler_t::replace) + '\n';
}

class JsonWriter {
public:
    static constexpr bool reads = false;

    explicit JsonWriter(const PathMap* paths = nullptr) : paths_{paths} {}

    // Always written, and a reader needs it.
    template <class Value>
    void required(std::string_view key, const Value& value) {
        members_.emplace_back(key, json_of(value));
    }

    // Always written, and a reader does without it.
    template <class Value>
    void defaulted(std::string_view key, const Value& value) {
        required(key, value);
    }

    // Left out where the value is absent, empty, false or 0.
    template <class Value>
    void optional(std::string_view key, const Value& value) {
        if (is_set(value)) required(key, value);
    }

    // Written but not read, since the value follows from other fields.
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

using ParsedJson = nlohmann::json;

// The source may have comments, and be nested up to 16 deep. A message begins with `fault`, as in "not a profile".
ParsedJson parse_json(std::string_view source, std::string_view fault);

// A field that is null counts as missing, and one that is not in the list is ignored.
class JsonReader {
public:
    static constexpr bool reads = true;

    explicit JsonReader(const ParsedJson& object, const PathMap* paths = nullptr) : object_{object}, paths_{paths} {}

    bool has(std::string_view key) const { return find(key) != nullptr; }

    template <class Value>
    void required(std::string_view key, Value& value) const {
        const auto* json = find(key);
        if (!json) throw InputError{format("{} is missing", key)};
        read(key, *json, value);
    }

    template <class Value>
    void defaulted(std::string_view key, Value& value) const {
        optional(key, value);
    }

    // A list is added to what the value holds.
    template <class Value>
    void optional(std::string_view key, Value& value) const {
        if (const auto* json = find(key)) read(key, *json, value);
    }

    template <class Value>
    void derived(std::string_view /*key*/, const Value& /*value*/) const {}

    void path(std::string_view key, std::string& path) const {
        optional(key, path);
        if (paths_ && *paths_) path = (*paths_)(path);
    }

    template <class Value>
    void inlined(std::string_view first_key, std::optional<Value>& value) {
        if (has(first_key)) fields(*this, value.emplace());
    }

    template <class List>
    void group(std::string_view key, const List& list) const {
        const auto* json = find(key);
        if (!json) return;
        JsonReader inner{*json, paths_};
        list(inner);
    }

private:
    const ParsedJson* find(std::string_view key) const;
    static void expect(bool holds, std::string_view key, std::string_view what);
    static std::uint64_t count_in(std::string_view key, const ParsedJson& json, std::size_t bytes);

    template <class Value>
    void read(std::string_view key, const ParsedJson& json, Value& value) const {
        if constexpr (std::is_same_v<Value, bool>) {
            expect(json.is_boolean(), key, "true or false");
            value = json;
        } else if constexpr (std::is_integral_v<Value>) {
            value = static_cast<Value>(count_in(key, json, sizeof value));
        } else if constexpr (std::is_same_v<Value, std::string>) {
            expect(json.is_string(), key, "text");
            value = json.get_ref<const std::string&>();
        } else if constexpr (std::is_enum_v<Value>) {
            std::string name;
            read(key, json, name);
            const auto named = value_named<Value>(name);
            if (!named) throw InputError{format("{} has the unknown word '{:.40}'", key, name)};
            value = *named;
        } else if constexpr (std::is_same_v<Value, Dim3>) {
            expect(json.is_array() && json.size() == axes.size(), key, "a list of three numbers");
            for (std::size_t i = 0; i < axes.size(); ++i) read(key, json[i], value[axes.at(i)]);
        } else if constexpr (requires { *value; }) {
            read(key, json, value.emplace());
        } else if constexpr (requires { value.begin()->second; }) {
            expect(json.is_object(), key, "an object");
            for (auto item = json.begin(); item != json.end(); ++item) read(key, *item, value[item.key()]);
        } else if constexpr (requires { value.begin(); }) {
            expect(json.is_array(), key, "a list");
            for (const auto& each : json) {
                typename Value::value_type item{};
                read(key, each, item);
                value.insert(value.end(), std::move(item));
            }
        } else {
            expect(json.is_object(), key, "an object");
            JsonReader inner{json, paths_};
            fields(inner, value);
        }
    }

    const ParsedJson& object_;
    const PathMap* paths_;
};

}  // namespace launchcheck
