#pragma once

#include <cstdint>

#include "json/record_line.h"

namespace launchcheck {

// This process, with the rank and the job that its launcher's variables give it. `run` is left empty.
RecordHeader header_of_this_process();

std::uint64_t microseconds_now();

}  // namespace launchcheck
