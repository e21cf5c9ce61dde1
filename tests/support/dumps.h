#pragma once

#include <cstdint>
#include <string>

namespace launchcheck::testing {

enum class Warp : std::uint8_t { stopped_at_trap, exited, healthy };

// A GPU core dump as the driver lays one out, of a warp at the trap in faults.cu.
std::string core_dump(Warp warp);

}  // namespace launchcheck::testing
