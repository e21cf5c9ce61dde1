// The findings of a dry run.

#pragma once

#include <optional>

#include "model/finding.h"
#include "model/kernel.h"
#include "model/witness.h"

namespace launchcheck {

// Its fix has no launch yet.
Finding witness_finding(const Witness& witness, const Launch& launch);

// Nothing, unless the launch extends along an axis whose index the kernel never uses.
std::optional<Finding> unused_dimension(const AxisUse& use, const Launch& launch);

}  // namespace launchcheck
