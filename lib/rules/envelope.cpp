#include "rules/envelope.h"

#include <algorithm>

#include "rules/effective.h"
#include "rules/occupancy.h"

namespace launchcheck {

Envelope envelope_of(const Kernel& kernel, const Device& device) {
    Envelope envelope{
        .min_block = kernel.required_block.value_or(Dim3{}),
        .max_block = device.max_block,
        .max_grid = device.max_grid,
        .max_threads = largest_block(kernel, device),
        .max_shared = std::min(current_dynamic_shared(kernel, device), largest_dynamic_shared(kernel, device)),
        .has_clusters = kernel.needs_cluster || kernel.required_cluster,
    };
    const Launch smallest;
    const LaunchFacts facts{smallest, kernel, device};
    for (const auto axis : axes) {
        if (kernel.required_block)
            envelope.max_block[axis] = std::min(device.max_block[axis], envelope.min_block[axis]);
        envelope.max_grid[axis] /= grid_step(facts)[axis];
    }
    if (rule::shared_limit.judge(facts).is_broken()) envelope.max_threads = 0;  // By its static size alone.
    return envelope;
}

}  // namespace launchcheck
