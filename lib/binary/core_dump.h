#pragma once

#include "binary/bytes.h"
#include "model/fault_facts.h"

namespace launchcheck {

bool is_core_dump(Bytes bytes);

// The first fault in a GPU core dump, or else the kernels that were running. Throws InputError if it is damaged, or has
// neither.
CoreDump read_core_dump(Bytes bytes);

}  // namespace launchcheck
