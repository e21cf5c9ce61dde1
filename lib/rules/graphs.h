// capture-invalidated, capture-escape and graph-freed-memory.

#pragma once

#include <string>
#include <string_view>

#include "errors/errors.h"
#include "model/arguments.h"
#include "model/call_facts.h"
#include "model/finding.h"

namespace launchcheck {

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
