#include "device_choice.h"

#include <climits>

#include "devices/device_name.h"
#include "driver/queries.h"
#include "errors/errors.h"
#include "values.h"

namespace launchcheck {
namespace {

Device live_device(int index) {
    const auto driver = Driver::load();
    if (const auto result = driver.init(0); result != CUDA_SUCCESS) {
        throw InputError{text("no usable GPU: cuInit returned {}", error_name_and_text({result}))};
    }
    const auto count = driver.device_count.ask<int>().value_or(0);
    if (index >= count) throw InputError{text("there is no GPU {}: CUDA sees {}", index, counted(count, "GPU"))};
    const auto device = query_device(driver, index);
    if (!device) throw InputError{text("the driver does not tell the limits of GPU {}", index)};
    return *device;
}

}  // namespace

Device chosen_device(const std::string& typed) {
    if (typed.empty() || typed.find_first_not_of("0123456789") != std::string::npos) return named_device(typed);
    try {
        return live_device(static_cast<int>(parse_number("a GPU's index", typed, 0, INT_MAX)));
    } catch (const InputError& error) {
        throw InputError{text("{}; an architecture such as sm_86 works without one", error.what())};
    }
}

}  // namespace launchcheck
