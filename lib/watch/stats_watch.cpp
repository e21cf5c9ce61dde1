#include "watch/stats_watch.h"

#include <string>

#include "check/launch_stats.h"

namespace launchcheck {

void StatsWatch::accepted(const Launch& launch, const KnownKernel& known, const std::shared_ptr<KernelState>& state) {
    constexpr std::size_t most_remembered = 256;
    const auto seen = seen_.at(state, *known.device, [] { return std::make_shared<Seen>(); });
    const std::scoped_lock lock{seen->mutex};
    if (seen->shapes.size() == most_remembered) seen->shapes.clear();
    if (seen->shapes.insert(launch).second) {
        const auto kernel = kernel_as_launched(launch, known, *state);
        seen->launches = journal_.add_stats(launch_stats({launch, kernel, *known.device}));
        if (!seen->launches) journal_.add_blind_spot(std::string{too_many_kernels});
    }
    if (seen->launches) ++*seen->launches;
}

}  // namespace launchcheck
