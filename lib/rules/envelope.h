#pragma once

// The rules' answer for a good launch, at a fraction of their cost. A property test holds the two together.

#include "model/envelope.h"
#include "rules/table.h"

namespace launchcheck {

Envelope envelope_of(const Kernel& kernel, const Device& device);

bool breaks_a_cluster_rule(const LaunchFacts& facts);

// The same as !breaks_a_rule(facts).
inline bool passes_every_rule(const LaunchFacts& facts, const Envelope& envelope) {
    const auto& launch = facts.launch;
    const auto& block = launch.block;
    const bool inside = envelope.min_block.fits_in(block) && block.fits_in(envelope.max_block) &&
                        block.x * block.y * block.z <= envelope.max_threads && !launch.grid.has_zero() &&
                        launch.grid.fits_in(envelope.max_grid) && launch.shared <= envelope.max_shared;
    if (!inside) [[unlikely]] {
        return !breaks_a_rule(facts);
    }
    if ((launch.cluster || envelope.has_clusters) && breaks_a_cluster_rule(facts)) return false;
    return !launch.cooperative || !rule::cooperative_grid.judge(facts).is_broken();
}

}  // namespace launchcheck
