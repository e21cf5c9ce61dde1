#pragma once

#include <string>

#include "errors/errors.h"

namespace launchcheck {

// What a fatal error means, and what to look for.
std::string fault_explanation(CudaError error);

// What the kernel did, as in "a kernel accessed an illegal address".
std::string fault_deed(CudaError error);

}  // namespace launchcheck
