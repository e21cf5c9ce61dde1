#pragma once

#include <string>

#include "model/arguments.h"
#include "model/range_map.h"

namespace launchcheck {

struct GivenLaunch {
    const std::string& symbol;
    const Launch& launch;
    const Arguments& arguments;
    bool is_own = true;
};

// Whether `next` may do what the grid of `last` left undone in the buffer, as the next iteration of a host loop or a
// tail kernel does. In doubt it may.
bool is_continuation(const GivenLaunch& next, const GivenLaunch& last, Extent buffer);

}  // namespace launchcheck
