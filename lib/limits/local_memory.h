#pragma once

#include <cstdint>
#include <optional>

#include "model/facts.h"
#include "model/finding.h"

namespace launchcheck {

// local-memory, for a stack limit that CUDA refused. Nothing, if its size is not why.
std::optional<Finding> stack_limit_finding(std::uint64_t bytes, const Device& device,
                                           const std::optional<LocalRoom>& room);

}  // namespace launchcheck
