#pragma once

#include <cstdint>
#include <optional>

#include "code/program.h"
#include "model/witness.h"

namespace launchcheck::ptx {

// What guards an access to global memory. It words a fix, and decides no finding. Nothing for an access in a function
// that was not inlined, since its caller may do the checking.
std::optional<BoundsCheck> bounds_check_of(const Program& program, std::uint32_t instruction);

}  // namespace launchcheck::ptx
