// A snapshot as a file, in the format that docs/saved-launches.md describes.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "dryrun/snapshot.h"

namespace launchcheck {

inline constexpr unsigned saved_launch_version = 1;
inline constexpr std::uint64_t largest_saved_launch = 128 << 20;

// The snapshot's code must have a program.
std::string to_saved_launch(const Snapshot& snapshot);

// Throws InputError.
Snapshot from_saved_launch(std::string_view file);

}  // namespace launchcheck
