// The probe kernels. Each is PTX of the lowest version that serves, so it needs no toolkit and any driver compiles it.
//
// A kernel is `probe(witness, token, last)`. The last thread of its last block writes the Proof, having passed the
// token through the byte `last` of whatever memory is being probed.

#pragma once

#include <cstdint>
#include <string>

#include "model/launch.h"

namespace launchcheck {

struct ProbeKernel {
    enum class Kind : std::uint8_t {
        shape,
        static_shared,   // Of `size` bytes.
        dynamic_shared,  // `size` only tells one load of it from another, so that an opt-in does not carry over.
        registers,       // Of `size` a thread.
        parameters,      // Of `size` bytes in all.
        local,           // Of `size` bytes.
        cluster,         // `size` is 1 if it may be non-portable.
        cooperative,
    };

    Kind kind = Kind::shape;
    std::uint32_t size = 0;

    bool operator==(const ProbeKernel&) const = default;
};

// One launch of a probe kernel. A trial and its result are plain bytes, which pass to and from a child process.
struct Trial {
    ProbeKernel kernel;
    Dim3 grid;
    Dim3 block;
    std::uint32_t shared = 0;
    bool opts_in = false;
};

struct TrialResult {
    int error = 0;        // Of the first call that failed.
    bool proved = false;  // The kernel ran, and its witness is right.
    bool died = false;    // The child process crashed or hung.
    double seconds = 0;

    // What the driver says of this kernel and GPU, or 0.
    std::uint32_t registers = 0;
    std::uint32_t max_threads = 0;
    std::uint32_t blocks_per_sm = 0;
    std::uint32_t largest_cluster = 0;
    std::uint64_t free_memory = 0;
};

struct Proof {
    Dim3 block{0, 0, 0};
    Dim3 grid{0, 0, 0};
    std::uint32_t token = 0;
    std::uint32_t arrivals = 0;  // Where the blocks of a cooperative grid count themselves.
};

// What the three parameters take. Those of a `parameters` kernel go on with an array of bytes that ends in the token.
inline constexpr std::uint32_t fixed_parameter_bytes = 16;

std::string ptx_of(ProbeKernel kernel);

}  // namespace launchcheck
