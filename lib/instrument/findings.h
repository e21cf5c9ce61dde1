// The findings of instrumented kernels, and the room that an instrumented kernel has.

#pragma once

#include <cstdint>
#include <string>

#include "binary/image_code.h"
#include "model/facts.h"
#include "model/witness.h"

namespace launchcheck {

inline constexpr const char* not_stopped_note = "The access was not stopped, so later results may be wrong.";

// For an overrun or a misaligned access that an instrumented kernel has seen. `kernel` is demangled.
Finding gpu_finding(const Witness& witness, const KernelCode& code, const std::string& kernel, const Launch& launch,
                    bool was_dropped);

// The most registers a thread with which an instrumented kernel takes every block that its kernel takes, and runs as
// many blocks of this launch at once.
std::uint32_t registers_when_instrumented(const LaunchFacts& facts);

// Adds a note and sets the fix, if the overrun is that of an index of 32 bits that has wrapped around.
void explain_wrapped_index(Finding& finding, const Witness& witness);

}  // namespace launchcheck
