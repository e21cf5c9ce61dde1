// A snapshot as a file. Its parts are:
//
// - First line: `launchcheck launch 1`, with the format's version. Later releases read it too.
// - Second line: One JSON object, with the fields below
// - Then: The PTX, the arguments as the kernel gets them, and the bytes of each entry of `data`, with nothing between
//   them
// - Last 16 bytes: The 64-bit FNV-1a hash of all before them, in hexadecimal
//
// The fields are:
//
// - `kernel`, `launch`: The kernel's symbol, and the launch as in a report
// - `profile`: The GPU's profile
// - `language`: `cuda`, `cupy`, `numba`, `triton` or `pallas`, for the wording of findings
// - `ptx_bytes`, `argument_bytes`: The sizes of those two parts
// - `buffers`, `allocations`: The `address`, the `bytes` and whether it is a `tensor`, for the arguments' buffers and
//   for all others
// - `data`: For each piece, its `address` and `bytes`, and whether it may be `written` by the launch. For a `variable`,
//   the address is an offset.
// - `parameters`: Each one's `offset` and `bytes` among the arguments
// - `tensor_maps`: For each, its `offset` among the arguments or in the piece that `data` numbers, and the `type`,
//   `rank`, `address`, `sizes`, `strides`, `box`, `element_strides`, `interleave` and `swizzle` that it was encoded
//   with
// - `arrays`, `scalars`: The names, types and shapes that the arguments had in Python
// - `registers`, `static_shared`, `max_dynamic_shared`, `required_cluster`, `non_portable_cluster`: What the driver
//   said of the kernel
// - `built_at`: The time of the kernel's file, so that a source file which is newer is not quoted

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
