#pragma once

#include <memory>
#include <span>
#include <vector>

#include "watch/checks/precedents.h"

namespace launchcheck {

// A copy, a set, a launch or a node of a replayed graph, as it is given to its stream.
struct Work {
    Position at;
    const Trace* trace = nullptr;
    std::vector<Touch> touches;

    // The rest is for a kernel.
    const void* handle = nullptr;  // As it is in the log of launches: the kernel's, or its graph's.
    std::shared_ptr<KernelRecord> record;
    Launch launch;
    Arguments arguments;
    std::shared_ptr<const Precedent> precedent;
    const void* node = nullptr;
    std::span<const GraphKernel> graph;

    About about() const { return record ? About{record->kernel.symbol, launch, &record->device} : About{}; }
};

}  // namespace launchcheck
