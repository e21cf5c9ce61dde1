#pragma once

// Whose code a frame is: the user's, or that of something on the way from their line to the driver.

#include <span>
#include <string_view>

#include "model/libraries.h"

namespace launchcheck {

// What nvcc generates behind <<<>>>.
bool is_stub(const Frame& frame);

// The index of the user's first frame in a Python stack, innermost first, or the stack's size if there is none.
std::size_t first_users_python(std::span<const Frame> frames);

// These give an index in a native stack, innermost first, or its size if there is no such frame. `kernel` is the
// demangled name of the kernel that is being launched.
std::size_t first_frame_past_cuda(std::span<const Frame> frames, std::string_view kernel);
std::size_t first_users_frame(std::span<const Frame> frames, std::string_view kernel);

}  // namespace launchcheck
