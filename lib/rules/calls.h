// The findings on a call that CUDA refused or may crash on, and on captures and graphs.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "errors/advice.h"
#include "errors/errors.h"
#include "model/arguments.h"
#include "model/call_facts.h"
#include "model/finding.h"

namespace launchcheck {

Finding failed_call(const CallFacts& facts, CudaError error, const Locate& locate);

Finding start_finding(const StartFacts& facts);

// A program may do without CUDA, but not if it goes on to launch a kernel.
Finding launch_without_start();

// The host has died on this address of an allocation or a tensor.
Finding host_access(std::uint64_t address, const Pointee& pointee, const Trace* allocated_at, const Locate& locate);

// Whether a bad handle can be why CUDA returned this.
bool handles_can_cause(CudaError error);

// What is wrong with a call's handles, given what it returned. With no error, the call is yet to be made, and only what
// may crash the driver is looked for.
std::optional<Finding> handle_finding(const HandleFacts& facts, std::optional<CudaError> error, const Locate& locate);

Finding forked_process(std::string_view call, const Trace* initialised_at, const Locate& locate);

// `source` is the call that left the error, if it was seen. The error was read after a launch, or else by CUB.
Finding stale_error(CudaError error, const std::optional<PastCall>& source, bool by_cub, const Locate& locate);

// The finding stands at `call`, which returned `error`.
Finding capture_broken_by(std::string_view call, CudaError error, const Trace* began_at, const Locate& locate);

// The finding stands at `first_bad`.
Finding capture_broken_between(const PastCall& last_good, std::string_view first_bad, const Trace* began_at,
                               const Locate& locate);

Finding capture_escape(const std::string& stream, const Trace* began_at, const Locate& locate);

// The finding stands at the replay.
Finding graph_freed_memory(const Arguments::Word& word, const Pointee& freed, const Trace* added_at,
                           std::string_view kernel, const Locate& locate);

}  // namespace launchcheck
