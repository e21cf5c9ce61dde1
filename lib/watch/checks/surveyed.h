#pragma once

#include <memory>

#include "watch/step.h"

namespace launchcheck {

// The kernel of a launch or a node that --stats and --also-on take in, or null.
inline std::shared_ptr<KernelRecord> surveyed_kernel(const Step& step, const event::KernelAccepted& accepted) {
    auto record = accepted.record_in(step.state);
    if (!record) return nullptr;
    if (record->kernel.symbol.empty()) {
        step.journal.add_blind_spot("the driver would not name a kernel, so --stats and --also-on left it out");
        return nullptr;
    }
    // The driver takes some nodes that it refuses later, with their graph.
    const auto& launch = accepted.attempt.call.launch;
    const auto& known = *accepted.known;
    const bool runs =
        known.envelope.holds(launch) || refusing_stage({launch, known.kernel, *known.device}) == Stage::never;
    return runs ? record : nullptr;
}

}  // namespace launchcheck
