#include "driver/live_sheet.h"

#include <array>

#include "driver/queries.h"
#include "driver/start_facts.h"
#include "model/input_error.h"
#include "model/text.h"

namespace launchcheck {
namespace {

std::string compute_mode(std::optional<int> mode) {
    constexpr std::array names{"default", "exclusive thread", "prohibited", "exclusive process"};
    return mode && *mode >= 0 && *mode < static_cast<int>(names.size()) ? names.at(*mode) : "";
}

}  // namespace

Driver start_driver() {
    const auto driver = Driver::is_installed() ? Driver::loaded() : std::nullopt;
    const auto result = driver ? driver->init(0) : CUDA_SUCCESS;
    if (driver && result == CUDA_SUCCESS && driver->device_count.ask<int>() > 0) return *driver;
    const CudaError error{result == CUDA_SUCCESS ? CUDA_ERROR_NO_DEVICE : result};
    const auto [cause, fix, is_as_meant] = diagnose_start(gather_start_facts(driver ? &*driver : nullptr, error));
    throw InputError{text("{}.{}{}", cause, fix.empty() ? "" : " ", fix)};
}

DeviceSheet live_sheet(const Driver& driver, int index) {
    const auto count = driver.device_count.ask<int>().value_or(0);
    if (index >= count) throw InputError{text("there is no GPU {}: CUDA sees {}", index, counted(count, "GPU"))};
    const auto device = query_device(driver, index);
    if (!device) throw InputError{text("the driver does not tell the limits of GPU {}", index)};

    auto sheet = sheet_of(*device);
    if (const auto watchdog = driver.device_attribute.ask<int>(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, index)) {
        sheet.limits[Limit::watchdog] = {{*watchdog != 0 ? 1U : 0U}};
    }
    const auto ptx = newest_ptx(driver);
    // No attribute tells of MIG, but the driver puts the slice's profile in its name.
    sheet.driver = {cuda_version(driver), ptx ? ptx->name() : "",
                    compute_mode(driver.device_attribute.ask<int>(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, index)),
                    sheet.name.find(" MIG ") != std::string::npos};
    return sheet;
}

}  // namespace launchcheck
