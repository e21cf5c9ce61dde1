// The findings of instrumented kernels, and the room that an instrumented kernel has.

#pragma once

#include <cstdint>
#include <string>

#include "binary/image_code.h"
#include "model/facts.h"
#include "model/witness.h"

namespace launchcheck {

// For an overrun or a misaligned access that an instrumented kernel has stopped. `kernel` is demangled.
Finding gpu_finding(const Witness& witness, const KernelCode& code, const std::string& kernel, const Launch& launch);

// The most registers a thread with which an instrumented kernel takes every block that its kernel takes, and runs as
// many blocks of this launch at once.
std::uint32_t registers_when_instrumented(const LaunchFacts& facts);

}  // namespace launchcheck
