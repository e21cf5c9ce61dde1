#pragma once

#include <string>

#include "model/arguments.h"
#include "model/launch.h"
#include "model/witness.h"

namespace launchcheck {

struct GivenLaunch {
    const std::string& symbol;
    const Launch& launch;
    const Arguments& arguments;
};

// Whether `next` may do what the grid of `last` left undone in the buffer, as the next round of a host loop or a tail
// kernel does. In doubt it may.
bool goes_on(const GivenLaunch& next, const GivenLaunch& last, Extent buffer);

}  // namespace launchcheck
