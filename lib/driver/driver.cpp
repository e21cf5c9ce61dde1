#include "driver/driver.h"

#include <dlfcn.h>

namespace launchcheck {

std::optional<Driver> Driver::loaded() {
    const auto module = module_named("libcuda.so");
    return module ? std::optional{Driver{*module}} : std::nullopt;
}

bool Driver::is_installed() { return dlopen("libcuda.so.1", RTLD_LAZY) != nullptr; }

}  // namespace launchcheck
