// Questions about all that was given to the GPU before some work. They read the logs of launches, so a good launch pays
// nothing for them. Where the logs do not tell, the answer is the one that gives no finding.

#pragma once

#include <functional>
#include <optional>

#include "watch/checks/work.h"

namespace launchcheck {

struct Writers {
    bool only_ordered = false;                             // Those that are sure to come before the work.
    std::function<bool(const LoggedLaunch&)> passes_over;  // Launches that are known not to write the bytes.
};

struct NeverWritten : Unwritten {
    Allocation buffer;
    const Trace* filled_at = nullptr;
};

// The parts of a range that nothing may have written since their buffer was allocated. Nothing if there are none.
std::optional<NeverWritten> never_written(const Step& step, const Work& work, Extent range,
                                          const Writers& writers = {});

// Whether flags in memory may order the latest work against what was given since a moment, or is yet to be given.
// Launches of the `accused` kernel do not count.
bool may_be_ordered_by_flags(const Step& step, Moment since, const LoadedKernel* accused = nullptr);

}  // namespace launchcheck
