// Reads by the lists of fields that writer.h writes by. Wrong input is thrown as an InputError.

#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "json/documents.h"
#include "model/input.h"
#include "model/names.h"
#include "model/text.h"

namespace launchcheck {

using ParsedJson = nlohmann::json;

// It may have comments, and be nested up to 16 deep. A message begins with `fault`, as in "not a profile".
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
