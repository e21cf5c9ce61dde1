#include "driver/driver.h"

#include <dlfcn.h>

#include "model/input_error.h"
#include "model/text.h"

namespace launchcheck {

std::optional<Driver> Driver::loaded() {
    const auto module = module_named("libcuda.so");
    return module ? std::optional{Driver{*module}} : std::nullopt;
}

bool Driver::is_installed() { return dlopen("libcuda.so.1", RTLD_LAZY) != nullptr; }

Driver Driver::load() {
    if (!is_installed()) throw InputError{text("no CUDA driver: {}", dlerror())};
    return loaded().value();
}

}  // namespace launchcheck
