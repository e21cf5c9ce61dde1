#pragma once

#include "errors/errors.h"
#include "model/finding.h"
#include "model/inspection.h"

namespace launchcheck {

bool is_image_error(CudaError error);

// Why the code does not load. `error` is what the driver returned, where one was asked.
Finding image_finding(const LoadFacts& facts, std::optional<CudaError> error);

}  // namespace launchcheck
