#include "devices/profile.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "devices/device_name.h"
#include "model/input_error.h"
#include "model/text.h"

namespace launchcheck {
namespace {

using nlohmann::json;

constexpr int newest_version = 1;
constexpr int deepest_nesting = 16;

json parse(std::string_view source) {
    const auto limit_depth = [](int depth, json::parse_event_t, json&) {
        if (depth > deepest_nesting)
            throw InputError{text("not a profile: it is nested over {} deep", deepest_nesting)};
        return true;
    };
    try {
        return json::parse(source, limit_depth, true, true);
    } catch (const json::exception& error) {
        const std::string_view reason = error.what();
        throw InputError{text("not valid JSON: {}", reason.substr(reason.find(' ') + 1, 200))};
    }
}

std::uint32_t read_number(const json& value, std::string_view key) {
    if (!value.is_number_unsigned() || value.get<std::uint64_t>() != to_dimension(value)) {
        throw InputError{text("{} must be made of whole numbers of 32 bits", key)};
    }
    return value;
}

Dim3 read_value(const json& value, const LimitRow& row) {
    if (row.kind == LimitRow::Kind::flag) {
        if (!value.is_boolean()) throw InputError{text("{} must be true or false", row.key)};
        return {value.get<bool>() ? 1U : 0U};
    }
    if (row.kind != LimitRow::Kind::size) return {read_number(value, row.key)};
    if (!value.is_array() || value.size() != 3) throw InputError{text("{} must be a list of three numbers", row.key)};
    return {read_number(value[0], row.key), read_number(value[1], row.key), read_number(value[2], row.key)};
}

std::string string_in(const json& object, const char* key) {
    const auto found = object.find(key);
    return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

bool lists(const json& object, const char* list, std::string_view word) {
    const auto found = object.find(list);
    return found != object.end() &&
           std::any_of(found->begin(), found->end(), [&](const json& each) { return each == word; });
}

ProbeResult read_probe(const json& probe) {
    const auto number = [&](const char* key) {
        return probe.contains(key) ? std::optional{read_number(probe.at(key), key)} : std::nullopt;
    };
    return {string_in(probe, "name"), string_in(probe, "label"),
            number("claimed"),        probe.contains("claim_from_architecture"),
            number("found"),          string_in(probe, "past_limit"),
            string_in(probe, "note")};
}

DeviceSheet read_device(const json& device) {
    const auto capability = parse_dotted_capability(string_in(device, "compute_capability"));
    if (!capability) throw InputError{"a device in the profile has no compute_capability such as \"8.6\""};
    DeviceSheet sheet{.name = string_in(device, "name"), .compute_capability = *capability};
    if (device.contains("index")) sheet.index = static_cast<int>(read_number(device.at("index"), "index"));
    for (const auto& row : limit_rows) {
        const auto found = device.find(row.key);
        if (found == device.end() || found->is_null()) continue;
        sheet.limits[row.limit] = {read_value(*found, row), lists(device, "from_architecture", row.key)};
    }
    if (const auto driver = device.find("driver"); driver != device.end()) {
        sheet.driver = {string_in(*driver, "cuda_version"), string_in(*driver, "newest_ptx"),
                        string_in(*driver, "compute_mode"), driver->contains("mig") && driver->at("mig") == true};
    }
    for (const auto& probe : device.value("probes", json::array())) sheet.probes.push_back(read_probe(probe));
    return sheet;
}

}  // namespace

std::vector<DeviceSheet> read_profile(std::string_view text) {
    const auto profile = parse(text);
    const auto devices = profile.find("devices");
    if (devices == profile.end() || !devices->is_array() || devices->empty()) {
        throw InputError{"not a profile: it has no list of \"devices\""};
    }
    if (const auto version = profile.find("schema_version"); version != profile.end()) {
        if (read_number(*version, "schema_version") > newest_version) {
            throw InputError{"the profile is of a later format than this launchcheck reads"};
        }
    }
    std::vector<DeviceSheet> sheets;
    for (const auto& device : *devices) sheets.push_back(read_device(device));
    return sheets;
}

}  // namespace launchcheck
