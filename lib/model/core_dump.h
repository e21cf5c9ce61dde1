#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/device.h"
#include "model/launch.h"
#include "model/site.h"

namespace launchcheck {

// The fault that a GPU core dump records.
struct DumpedFault {
    std::uint32_t exception = 0;  // The debugger's number for it. 0 where a warp stopped at a trap.
    Device device;                // Only its name, index and compute capability.
    std::string symbol;           // The kernel's.
    std::optional<Launch> launch;
    std::optional<Frame> place;   // The function and the offset in it, and its line where the binary has lines.
    bool place_is_exact = false;  // Otherwise the warp may have gone on a little.
    std::optional<Dim3> block_index;
    std::optional<Dim3> thread_index;
};

// A kernel that was running when a dump was taken with no fault.
struct DumpedKernel {
    struct Stand {
        Frame place;
        std::uint64_t warps = 0;  // That have a thread there.
    };

    Device device;
    std::string symbol;
    Launch launch;
    std::uint64_t blocks = 0;   // On the GPU at that time.
    std::vector<Stand> stands;  // The most crowded first.
};

struct CoreDump {
    std::optional<DumpedFault> fault;
    std::vector<DumpedKernel> running;  // Only with no fault.
};

}  // namespace launchcheck
