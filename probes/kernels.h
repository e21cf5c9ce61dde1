#pragma once

// The probe kernels. Each is PTX of the lowest version that serves, so it needs no toolkit and any driver compiles it.
//
// A kernel is `probe(witness, token, last)`. The last thread of its last block writes the Evidence, having passed the
// token through the byte `last` of whatever memory is being probed.

#include <cstdint>
#include <string>

#include "model/launch.h"
#include "probes/trial.h"

namespace launchcheck {

struct Evidence {
    Dim3 block{0, 0, 0};
    Dim3 grid{0, 0, 0};
    std::uint32_t token = 0;
    std::uint32_t arrivals = 0;  // Where the blocks of a cooperative grid count themselves.
};

// What the three parameters take. Those of a `parameters` kernel go on with an array of bytes that ends in the token.
inline constexpr std::uint32_t fixed_parameter_bytes = 16;

std::string ptx_of(ProbeKernel kernel);

}  // namespace launchcheck
