// The types and layouts of the PyTorch tensors that a launch may have been given.

#pragma once

#include <cstdint>
#include <vector>

#include "model/arguments.h"
#include "model/range_map.h"

namespace launchcheck {

using Register = std::uint64_t;

// A C++ object of any size, which is built in the caller's own place. A move would fail to link.
struct Returned {
    Returned(Returned&& other) noexcept;

    std::uint64_t first_word() const { return *reinterpret_cast<const std::uint64_t*>(this); }
};

// The tensors in a tuple that is a local variable of this thread's innermost Python frame. An extension may hold locks
// of its own, so this takes no GIL: it reads only what cannot change during the frame's call. Each tensor's
// `parameter` is its index in the tuple.
std::vector<GivenArray> tensors_in_local(std::size_t local);

// From now on, notes the tensors that this extension's functions take through pybind11, and the new ones that they ask
// PyTorch for.
void watch_extension(const void* init_function);

// Those of the call that this thread is in.
std::vector<GivenArray> bound_tensors();

// For when the pool hands these bytes out anew.
void forget_bound_tensors(Extent bytes) noexcept;
inline constinit thread_local bool has_bound_tensors = false;

}  // namespace launchcheck
