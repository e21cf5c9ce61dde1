#pragma once

// Whose code a frame is: the user's, or that of something on the way from their line to the driver.

#include <span>
#include <string_view>

#include "model/libraries.h"
#include "process/modules.h"

namespace launchcheck {

// What nvcc generates behind <<<>>>.
bool is_stub(const Frame& frame);

// The index of the user's first frame in a Python stack, innermost first, or the stack's size if there is none.
std::size_t first_users_python(std::span<const Frame> frames);

// Of the frames within libraries, innermost first, the one that tells most about a call. Nothing if all of them only
// pass the user's call on.
std::optional<Frame> library_frame(std::span<const Frame> frames);

// False for CUDA, for libc and for this library.
bool may_call_cuda(const LoadedModule& module);
// False for what is installed, too.
bool may_have_users_code(const LoadedModule& module);

// These give an index in a native stack, innermost first, or its size if there is no such frame. `kernel` is the
// demangled name of the kernel that is being launched.
std::size_t first_frame_past_cuda(std::span<const Frame> frames, std::string_view kernel);
std::size_t first_users_frame(std::span<const Frame> frames, std::string_view kernel);

}  // namespace launchcheck
