#include "report/json_reading.h"

#include <algorithm>
#include <array>

#include "model/text.h"
#include "report/names.h"

namespace launchcheck {
namespace {

std::uint32_t read_small(const ParsedJson& json) {
    const auto value = read_count(json);
    if (value != to_dimension(value)) throw InputError{text("{} needs more than 32 bits", value)};
    return to_dimension(value);
}

std::string string_in(const ParsedJson& object, const char* key) {
    return field(object, key, read_string).value_or("");
}

template <class Enum, std::size_t Count>
Enum read_name(const ParsedJson& json, const std::array<std::string_view, Count>& names) {
    const auto name = read_string(json);
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) throw InputError{text("unknown word '{:.40}'", name)};
    return static_cast<Enum>(found - names.begin());
}

Dim3 read_size(const ParsedJson& json) {
    return {read_small(json.at(0)), read_small(json.at(1)), read_small(json.at(2))};
}

Measure read_measure(const ParsedJson& object) {
    return {read_count(object.at("value")), read_count(object.at("limit")),
            read_name<Unit>(object.at("unit"), unit_names)};
}

Launch read_launch(const ParsedJson& json) {
    return {read_size(json.at("grid")),
            read_size(json.at("block")),
            field(json, "shared", read_count).value_or(0),
            field(json, "cluster", read_size),
            json.value("cooperative", false),
            json.value("graph_node", false)};
}

Frame read_frame(const ParsedJson& json) {
    return {string_in(json, "file"), field(json, "line", read_small), string_in(json, "function"),
            string_in(json, "module"), field(json, "offset", read_count)};
}

Site read_site(const ParsedJson& object) {
    Site site{list_in(object, "stack", read_frame), field(object, "python", read_frame)};
    if (site.stack.empty() && object.contains("location")) site.stack = {read_frame(object.at("location"))};
    return site;
}

RelatedCall read_related(const ParsedJson& json) { return {json.at("text"), field(json, "location", read_frame)}; }

Fix read_fix(const ParsedJson& json) {
    return {json.at("text"), field(json, "launch", read_launch), field(json, "max_dynamic_shared", read_small),
            json.value("non_portable_cluster", false)};
}

Suspect read_suspect(const ParsedJson& json) {
    return {json.at("kernel"),         read_launch(json.at("launch")), read_count(json.at("launches")),
            string_in(json, "stream"), string_in(json, "arguments"),   list_in(json, "evidence", read_string),
            read_site(json),           json.at("exact_location")};
}

DevicePlace read_witness(const ParsedJson& json) {
    return {field(json, "location", read_frame), field(json, "block", read_size), field(json, "thread", read_size),
            string_in(json, "exception")};
}

// A quote after an odd number of backslashes is part of the string.
std::size_t end_of_string(std::string_view source, std::size_t start) {
    auto end = source.find('"', start + 1);
    while (end != std::string_view::npos && (end - source.find_last_not_of('\\', end - 1)) % 2 == 0)
        end = source.find('"', end + 1);
    return std::min(end, source.size());
}

// The library's own hook for this takes quadratic time over a long list.
void limit_nesting(std::string_view source) {
    constexpr int deepest = 16;
    int depth = 0;
    for (std::size_t i = 0; i < source.size(); ++i) {
        const char each = source[i];
        if (each == '"') {
            i = end_of_string(source, i);
        } else if (each == '[' || each == '{') {
            if (++depth > deepest) throw InputError{text("it is nested over {} deep", deepest)};
        } else if (each == ']' || each == '}') {
            --depth;
        }
    }
}

}  // namespace

ParsedJson parse_json(std::string_view source) {
    limit_nesting(source);
    return ParsedJson::parse(source);
}

std::string reason_in(const ParsedJson::exception& error) {
    const std::string_view message = error.what();
    return std::string{message.substr(message.find(' ') + 1, 200)};
}

std::uint64_t read_count(const ParsedJson& json) {
    if (!json.is_number_unsigned())
        throw InputError{text("a {} stands where a count belongs",
                              json.is_number() ? "negative or fractional number" : json.type_name())};
    return json;
}

Origin read_origin(const ParsedJson& object) {
    return {string_in(object, "host"), field(object, "pid", read_small), field(object, "rank", read_small)};
}

std::optional<Ending> read_ending(const ParsedJson& object) {
    if (const auto status = field(object, "exit_status", read_small)) return Ending{static_cast<int>(*status)};
    const auto signal = object.contains("signal") ? signal_named(string_in(object, "signal")) : std::nullopt;
    return signal ? std::optional{Ending{*signal, true}} : std::nullopt;
}

Ranks read_ranks(const ParsedJson& object) {
    const auto ranks = list_in(object, "ranks", read_small);
    return {ranks.begin(), ranks.end()};
}

Finding read_finding(const ParsedJson& json) {
    return {.rule = json.at("rule"),
            .severity = read_name<Severity>(json.at("severity"), severity_names),
            .count = field(json, "count", read_count).value_or(1),
            .message = json.at("message"),
            .measure = json.contains("value") ? std::optional{read_measure(json)} : std::nullopt,
            .notes = list_in(json, "notes", read_string),
            .related = list_in(json, "related", read_related),
            .cuda_error = string_in(json, "cuda_error"),
            .kernel = string_in(json, "kernel"),
            .launch = field(json, "launch", read_launch),
            .device = string_in(json, "device"),
            .site = read_site(json),
            .fix = field(json, "fix", read_fix),
            .library = string_in(json, "library"),
            .suspects = list_in(json, "suspects", read_suspect),
            .witness = field(json, "witness", read_witness),
            .on_other_device = json.value("also_on", false),
            .origin = read_origin(json),
            .ranks = read_ranks(json),
            .suppressed_for = string_in(json, "suppressed_for")};
}

Occupancy read_occupancy(const ParsedJson& json) {
    Occupancy occupancy{read_small(json.at("blocks_per_sm")), read_small(json.at("warps_per_sm")),
                        read_small(json.at("max_warps_per_sm"))};
    if (occupancy.max_warps_per_sm == 0) throw InputError{"max_warps_per_sm is 0"};
    for (const auto& name : list_in(json, "limited_by", read_string)) {
        for (const auto resource : resources) {
            if (name == to_text(resource))
                occupancy.allowed.at(static_cast<std::size_t>(resource)) = occupancy.blocks_per_sm;
        }
    }
    return occupancy;
}

KernelStats read_stats(const ParsedJson& json) {
    KernelStats stats{json.at("kernel"),
                      json.at("architecture"),
                      read_count(json.at("launches")),
                      field(json, "registers", read_small),
                      list_in(json, "shapes", read_launch),
                      json.at("more_shapes"),
                      read_occupancy(json.at("occupancy"))};
    for (const auto& peak : json.at("peaks").items()) stats.peaks[peak.key()] = read_measure(peak.value());
    return stats;
}

}  // namespace launchcheck
