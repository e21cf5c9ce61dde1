#pragma once

// The fake driver cannot run PTX, so it acts out launchcheck's probe kernel. FAKE_CUDA_QUIRKS=1 gives its GPU faults
// that no claim shows: a block of over 700 threads does nothing and succeeds, over 100000 bytes of shared memory kill
// the context, and a block.z of over 20 kills the process.

#include <string_view>

#include "h100.h"

namespace fake {

// What compiling the kernel's PTX would settle.
CUresult compile_probe(Function& function, std::string_view ptx);

CUresult run_probe(const Request& request, void** parameters);

}  // namespace fake
