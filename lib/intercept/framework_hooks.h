// The ways in that lead past the driver's interface: frameworks' pools, and what the driver prints.

#pragma once

namespace launchcheck {

// For a call that a framework makes before its first tensor, or for it.
void look_for_frameworks() noexcept;

// Python is about to start an extension module, under the GIL.
void extension_starting(const void* init_function) noexcept;

// After the driver has started.
void listen_for_asserts() noexcept;

}  // namespace launchcheck
