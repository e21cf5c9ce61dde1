// no-context, wrong-context, stale-handle, forked-process and stale-error.

#pragma once

#include <optional>
#include <string_view>

#include "errors/errors.h"
#include "model/call_facts.h"
#include "model/finding.h"

namespace launchcheck {

// Whether a bad handle can be why CUDA returned this.
bool handles_can_cause(CudaError error);

// What is wrong with a call's handles, given what it returned. With no error, the call is yet to be made, and only what
// may crash the driver is looked for.
std::optional<Finding> handle_finding(const HandleFacts& facts, std::optional<CudaError> error, const Locate& locate);

Finding forked_process(std::string_view call, const Trace* initialised_at, const Locate& locate);

// `source` is the call that left the error, if it was seen. The error was read after a launch, or else by CUB.
Finding stale_error(CudaError error, const std::optional<PastCall>& source, bool by_cub, const Locate& locate);

}  // namespace launchcheck
