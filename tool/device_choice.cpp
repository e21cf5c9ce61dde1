#include "device_choice.h"

#include <algorithm>
#include <climits>

#include "devices/built_in.h"
#include "devices/stored_device.h"
#include "driver/queries.h"
#include "limits/occupancy.h"
#include "settings/settings.h"

namespace launchcheck {
namespace {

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
        throw InputError{
            format("{} Without a GPU you can still use 'explain', and give 'check' or 'device' a DEVICE such as sm_86",
                   error.what())};
    }
}

}  // namespace

std::vector<DeviceSheet> chosen_sheets(const std::string& typed) {
    const auto index = [&] { return static_cast<int>(parse_number("a GPU's index", typed, 0, INT_MAX)); };
    auto sheets = is_index(typed) ? std::vector{live_sheet(driver_or_advice(), index())} : stored_sheets(typed);
    std::ranges::transform(sheets, sheets.begin(), completed);
    return sheets;
}

Device chosen_device(const std::string& typed) {
    return is_index(typed) ? device_of(chosen_sheets(typed).front()) : stored_device(typed);
}

std::vector<DeviceSheet> live_sheets() {
    const auto driver = driver_or_advice();
    std::vector<DeviceSheet> sheets(driver.device_count.ask<int>().value_or(0));
    for (std::size_t i = 0; i < sheets.size(); ++i) sheets[i] = completed(live_sheet(driver, static_cast<int>(i)));
    return sheets;
}

}  // namespace launchcheck
