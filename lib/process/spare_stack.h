// A program may call CUDA on a thread or a fiber with a stack of a few KiB. A dry run, a demangler or a reader of debug
// information needs far more. So where little is left, our work moves to a spare stack, of which each thread has one.

#pragma once

#include <cstdint>

namespace launchcheck {

void run_with_enough_stack(const void* context, void (*work)(const void* context)) noexcept;

// `work` must not throw.
template <class Work>
void with_enough_stack(const Work& work) noexcept {
    run_with_enough_stack(&work, [](const void* context) { (*static_cast<const Work*>(context))(); });
}

// How deep the program's own stack was when this thread moved to its spare one. 0 while it has not.
std::uintptr_t depth_before_spare_stack();

}  // namespace launchcheck
