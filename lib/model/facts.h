#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/device.h"
#include "model/finding.h"
#include "model/kernel.h"
#include "model/launch.h"

namespace launchcheck {

// What a kernel and its launch are written in. A CuPy kernel is CUDA C++ that is launched from Python. Pallas
// stands for its Mosaic GPU backend.
enum class Language : std::uint8_t { cuda, cupy, numba, triton, pallas };

// A call that set a kernel's limit on dynamic shared memory, or tried to.
struct OptIn {
    std::int64_t requested = 0;
    std::optional<std::uint32_t> previous;  // The limit before the call.
    std::string error;                      // The name of what it returned, if it failed.
    bool on_another_thread = false;
    std::optional<Frame> location;
};

// What happened to a kernel before this launch.
struct History {
    std::optional<OptIn> failed_opt_in;
    std::optional<OptIn> lowered_limit;
    std::optional<int> opted_in_on_device;  // Another GPU, on which the limit is high enough for this launch.
};

// What there is for local memory after the driver has failed to reserve more, which frees the old reserve.
struct LocalRoom {
    std::uint64_t free_memory = 0;
    std::uint64_t per_thread = 0;  // The stack limit, up to which a kernel needs no more.
};

// How a launch was handed its arguments.
struct Passing {
    bool in_list = false;                       // kernelParams
    std::optional<std::uint32_t> null_in_list;  // The first entry that is null.
    std::optional<std::uint64_t> packed_bytes;  // extra
};

// What only a live driver can say. The answers hold for this block, cluster and shared size, whatever the grid.
struct LiveAnswers {
    std::optional<std::uint32_t> blocks_per_sm;
    std::optional<std::uint32_t> max_active_clusters;
    std::optional<std::uint32_t> max_cluster_blocks;
    std::optional<LocalRoom> local_room;  // Only after the driver has run out of memory.
};

// What a fix must fit, beside the kernel's limits. Whether a rule is broken never depends on this.
struct Writing {
    Language language = Language::cuda;
    std::optional<AxisUse> axis_use;
};

// All that a rule may know of a launch. It refers to its parts, so it costs nothing to build for every launch.
struct LaunchFacts {
    const Launch& launch;
    const Kernel& kernel;
    const Device& device;
    LiveAnswers live;
    const History* history = nullptr;
    std::optional<Passing> passing;
    const Writing* writing = nullptr;
};

}  // namespace launchcheck
