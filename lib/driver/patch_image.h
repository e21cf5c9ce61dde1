#pragma once

#include <string_view>

namespace launchcheck {

// instrument/patch/patch.cu as a fatbin, for each GPU that the build's nvcc knows. Empty if the build had no nvcc.
std::string_view patch_image();

}  // namespace launchcheck
