#include "devices/stored_device.h"

#include <algorithm>
#include <filesystem>

#include "devices/built_in.h"
#include "devices/listing.h"
#include "model/input.h"
#include "model/text.h"

namespace launchcheck {
namespace {

std::optional<ComputeCapability> parse_capability(std::string_view name) {
    // The targets sm_90a and sm_100f run on the same hardware as sm_90 and sm_100.
    if (name.ends_with('a') || name.ends_with('f')) name.remove_suffix(1);
    for (const std::string_view prefix : {"sm", "compute"}) {
        if (!name.starts_with(prefix)) continue;
        const auto number = whole_number<std::uint32_t>(name.substr(prefix.size()));
        return number ? std::optional{ComputeCapability::from_number(*number)} : std::nullopt;
    }
    return parse_dotted<ComputeCapability>(name);
}

// Only the number of multiprocessors is a product's own.
DeviceSheet named_sheet(const std::string& name) {
    const auto device = named_device(name);
    DeviceSheet sheet{.name = device.name, .compute_capability = device.compute_capability};
    if (device.multiprocessors) sheet.limits[Limit::multiprocessors] = {{*device.multiprocessors}};
    return sheet;
}

std::vector<DeviceSheet> sheets_in_file(const std::string& path) {
    constexpr std::uint64_t largest_file = 1 << 20;  // A GPU takes a few KiB.
    return naming_file(path, [&] { return read_sheets(read_whole_file(path, largest_file)); });
}

// A GPU goes by the number that the file gives it, or else by its place.
int number_of(const std::vector<DeviceSheet>& sheets, const DeviceSheet& sheet) {
    return sheet.index.value_or(static_cast<int>(&sheet - sheets.data()));
}

std::string choices_in(const std::string& path, const std::vector<DeviceSheet>& sheets) {
    std::vector<std::string> choices;
    choices.reserve(sheets.size());
    for (const auto& sheet : sheets)
        choices.push_back(format("{}:{} ({})", path, number_of(sheets, sheet), sheet.name));
    return listed(choices);
}

bool is_file(const std::string& path) {
    std::error_code ignored;
    return path == "-" || std::filesystem::exists(path, ignored);
}

std::vector<DeviceSheet> stated_sheets(const std::string& typed) {
    // A build folder may well be called sm_86, so a name wins over a file. ./sm_86 is the file.
    const auto colon = typed.rfind(':');
    const auto path = !is_file(typed) && colon != std::string::npos && is_index(typed.substr(colon + 1))
                          ? typed.substr(0, colon)
                          : typed;
    try {
        return {named_sheet(typed)};
    } catch (const InputError&) {
        if (!is_file(path) && path.find('/') == std::string::npos) throw;
    }
    auto sheets = sheets_in_file(path);
    if (path == typed) return sheets;
    const auto wanted = typed.substr(colon + 1);
    for (const auto& sheet : sheets) {
        if (number_of(sheets, sheet) == whole_number<int>(wanted)) return {sheet};
    }
    throw InputError{format("{} has no GPU {}; it has {}", path, wanted, choices_in(path, sheets))};
}

bool same_limits(const DeviceSheet& a, const DeviceSheet& b) {
    const auto same = [](const auto& x, const auto& y) {
        return x.first == y.first && (x.second.value == y.second.value || x.first == Limit::watchdog);
    };
    return a.compute_capability == b.compute_capability && std::ranges::equal(a.limits, b.limits, same);
}

}  // namespace

Device named_device(std::string_view name) {
    auto key = lower_case(name);
    std::erase_if(key, [](char each) { return each == '_' || each == '-' || each == ' '; });
    if (const auto capability = parse_capability(key)) {
        if (auto device = built_in_device(*capability)) return *device;
        std::vector<std::string> known;
        for (const auto each : built_in_capabilities()) known.push_back(architecture_name(each));
        throw InputError{format("unknown architecture '{}'; the known ones are {}", name, listed(known))};
    }
    const auto product = product_named(name);
    if (!product) {
        throw InputError{
            format("unknown device '{}'; give a GPU's index, a file, an architecture such as sm_86 or 8.6, "
                   "or a product such as t4, h100-sxm or 'RTX 4090'",
                   name)};
    }
    auto device = built_in_device(product->capability).value();
    device.name = product->name;
    device.multiprocessors = product->multiprocessors;
    return device;
}

bool is_index(std::string_view typed) {
    return !typed.empty() && typed.find_first_not_of("0123456789") == std::string_view::npos && !product_named(typed);
}

std::vector<DeviceSheet> stored_sheets(const std::string& typed) {
    auto sheets = stated_sheets(typed);
    for (auto& sheet : sheets) fill_from_architecture(sheet);
    return sheets;
}

Device stored_device(const std::string& typed) {
    const auto sheets = stored_sheets(typed);
    if (!std::ranges::all_of(sheets, [&](const auto& sheet) { return same_limits(sheet, sheets.front()); })) {
        throw InputError{format("{} holds GPUs that differ; choose one of {}", typed, choices_in(typed, sheets))};
    }
    return device_of(sheets.front());
}

std::vector<Device> stored_devices(std::string_view list) {
    std::vector<Device> devices;
    for (const auto part : split(list, ',')) {
        const std::string typed{trimmed(part)};
        if (typed == "-" || (is_index(typed) && !is_file(typed)))
            throw InputError{
                format("'{}' is not an architecture (sm_86), a product (t4), or a profile's or listing's file", typed)};
        auto device = stored_device(typed);
        device.index.reset();
        if (std::ranges::none_of(devices, [&](const Device& each) { return to_text(each) == to_text(device); }))
            devices.push_back(device);
    }
    return devices;
}

}  // namespace launchcheck
