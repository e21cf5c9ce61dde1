#pragma once

#include "model/core_dump.h"
#include "model/finding.h"

namespace launchcheck {

// kernel-fault, as a core dump tells of it.
Finding dump_finding(const DumpedFault& fault);

}  // namespace launchcheck
