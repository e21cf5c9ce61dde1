#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "errors/errors.h"
#include "state/state.h"

namespace launchcheck {

struct Rest {
    std::vector<StreamKey> finished;
    std::optional<CudaError> fault;
    bool is_still_running = false;
};

// Asks the streams that have unfinished launches until all are done. `context` is null for all contexts. In a capture
// that is not allowed, and it asks none.
Rest wait_for_rest(const State& state, const void* context, std::chrono::milliseconds patience);

}  // namespace launchcheck
