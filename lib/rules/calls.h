#pragma once

#include "errors/advice.h"
#include "model/call_facts.h"
#include "model/finding.h"

namespace launchcheck {

Finding failed_call(const CallFacts& facts, CudaError error, const Locate& locate);

Finding start_finding(const StartFacts& facts);

// A program may do without CUDA, but not if it goes on to launch a kernel.
Finding launch_without_start();

// The host has died on this address of an allocation or a tensor.
Finding host_access(std::uint64_t address, const Pointee& pointee, const Trace* allocated_at, const Locate& locate);

}  // namespace launchcheck
