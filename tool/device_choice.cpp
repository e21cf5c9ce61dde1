#include "device_choice.h"

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "devices/built_in.h"
#include "devices/device_name.h"
#include "devices/sheets.h"
#include "driver/live_sheet.h"
#include "rules/architecture.h"
#include "values.h"

namespace launchcheck {
namespace {

constexpr std::size_t largest_file = 1 << 20;

DeviceSheet completed(DeviceSheet sheet) {
    fill_from_architecture(sheet);
    const auto device = built_in_device(sheet.compute_capability);
    if (const auto blocks = device ? non_portable_cluster_blocks(*device) : std::nullopt) {
        sheet.limits.try_emplace(Limit::non_portable_cluster_blocks, LimitValue{{*blocks}, true});
    }
    return sheet;
}

Driver driver_or_advice() {
    try {
        return start_driver();
    } catch (const InputError& error) {
        throw InputError{text("{}; 'explain', and 'check' and 'device' with a DEVICE such as sm_86, work without one",
                              error.what())};
    }
}

// Only the number of multiprocessors is a product's own.
DeviceSheet named_sheet(const std::string& name) {
    const auto device = named_device(name);
    DeviceSheet sheet{.name = device.name, .compute_capability = device.compute_capability};
    if (device.multiprocessors) sheet.limits[Limit::multiprocessors] = {{*device.multiprocessors}};
    return sheet;
}

std::vector<DeviceSheet> sheets_in_file(const std::string& path) {
    try {
        if (std::filesystem::is_directory(path)) throw InputError{"it is a folder"};
        std::ifstream file{path == "-" ? "/dev/stdin" : path};
        if (!file) throw InputError{std::strerror(errno)};
        std::string content(largest_file + 1, '\0');
        content.resize(file.read(content.data(), static_cast<std::streamsize>(content.size())).gcount());
        if (content.size() > largest_file)
            throw InputError{"over 1 MiB, which is too large for a profile or a listing"};
        return read_sheets(content);
    } catch (const InputError& error) {
        throw InputError{text("{}: {}", path, error.what())};
    }
}

// A GPU goes by the number that the file gives it, or else by its place.
int number_of(const std::vector<DeviceSheet>& sheets, const DeviceSheet& sheet) {
    return sheet.index.value_or(static_cast<int>(&sheet - sheets.data()));
}

std::string choices_in(const std::string& path, const std::vector<DeviceSheet>& sheets) {
    std::vector<std::string> choices;
    choices.reserve(sheets.size());
    for (const auto& sheet : sheets) choices.push_back(text("{}:{} ({})", path, number_of(sheets, sheet), sheet.name));
    return listed(choices);
}

bool is_file(const std::string& path) {
    std::error_code ignored;
    return path == "-" || std::filesystem::exists(path, ignored);
}

int index_in(const std::string& typed) { return static_cast<int>(parse_number("a GPU's index", typed, 0, INT_MAX)); }

std::vector<DeviceSheet> stated_sheets(const std::string& typed) {
    if (is_index(typed)) return {live_sheet(driver_or_advice(), index_in(typed))};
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
    const auto wanted = index_in(typed.substr(colon + 1));
    for (const auto& sheet : sheets) {
        if (number_of(sheets, sheet) == wanted) return {sheet};
    }
    throw InputError{text("{} has no GPU {}; it has {}", path, wanted, choices_in(path, sheets))};
}

bool same_limits(const DeviceSheet& a, const DeviceSheet& b) {
    const auto same = [](const auto& x, const auto& y) {
        return x.first == y.first && (x.second.value == y.second.value || x.first == Limit::watchdog);
    };
    return a.compute_capability == b.compute_capability && std::ranges::equal(a.limits, b.limits, same);
}

}  // namespace

bool is_index(const std::string& typed) {
    return !typed.empty() && typed.find_first_not_of("0123456789") == std::string::npos;
}

std::vector<DeviceSheet> chosen_sheets(const std::string& typed) {
    auto sheets = stated_sheets(typed);
    std::ranges::transform(sheets, sheets.begin(), completed);
    return sheets;
}

Device chosen_device(const std::string& typed) {
    const auto sheets = chosen_sheets(typed);
    if (!std::ranges::all_of(sheets, [&](const auto& sheet) { return same_limits(sheet, sheets.front()); })) {
        throw InputError{text("{} holds GPUs that differ; choose one of {}", typed, choices_in(typed, sheets))};
    }
    return device_of(sheets.front());
}

std::vector<DeviceSheet> live_sheets() {
    const auto driver = driver_or_advice();
    std::vector<DeviceSheet> sheets(driver.device_count.ask<int>().value_or(0));
    for (std::size_t i = 0; i < sheets.size(); ++i) sheets[i] = completed(live_sheet(driver, static_cast<int>(i)));
    return sheets;
}

}  // namespace launchcheck
