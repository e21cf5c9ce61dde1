#pragma once

#include <filesystem>

#include "driver/core_dumps.h"
#include "watch/step.h"

namespace launchcheck {

// --faults dump.
struct CoreDumps : Step {
    // `run` has armed it already, before the program had threads.
    void on(const event::DriverStarting& /*starting*/) const {
        if (settings.faults == Faults::dump && settings.run.empty() && !state.start)
            arm_core_dump(".", settings.hang_timeout.has_value());
    }

    void on(const event::WorkEnding& ending) const {
        if (settings.faults == Faults::dump && !ending.context) remove_core_dump_pipe();
        if (settings.faults != Faults::dump || !state.logs.any()) return;
        await_core_dump(settings.run.empty() ? "." : std::filesystem::path{settings.run}.parent_path());
    }
};

}  // namespace launchcheck
