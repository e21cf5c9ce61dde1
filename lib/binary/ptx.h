#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/kernel.h"
#include "model/target.h"

namespace launchcheck {

// Nothing, if the text does not begin as PTX does, with .version and .target.
std::optional<Target> ptx_target(std::string_view ptx);

std::optional<PtxVersion> ptx_version(std::string_view ptx);

// What each entry declares. Registers and shared memory are settled only when PTX is compiled, so they are unknown.
std::vector<Kernel> ptx_kernels(std::string_view ptx);

}  // namespace launchcheck
