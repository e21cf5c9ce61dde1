#pragma once

// An optimiser turns a launch that ends its function, as in most launch wrappers, into a jump to nvcc's stub. That
// function is then gone from the stack, and with it the very line that we are after.

#include <cstdint>
#include <optional>

namespace launchcheck {

// The function that the call before a return address went to. Nothing for a call through a pointer.
std::optional<std::uintptr_t> called_function(std::uintptr_t return_address);

// The jump to `target` in a function's code, if there is exactly one.
std::optional<std::uintptr_t> only_jump_to(std::uintptr_t target, std::uintptr_t function, std::size_t size);

}  // namespace launchcheck
