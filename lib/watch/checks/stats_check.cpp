#include "watch/checks/stats_check.h"

#include <mutex>
#include <set>
#include <string>

#include "check/launch_stats.h"
#include "watch/checks/surveyed.h"

namespace launchcheck {
namespace {

struct SeenShapes {
    std::mutex mutex;
    std::set<Launch> shapes;
    Counts::Counter* launches = nullptr;
};

}  // namespace

void StatsCheck::on(const event::KernelAccepted& accepted) const {
    constexpr std::size_t most_remembered = 256;
    const auto record = settings.stats ? surveyed_kernel(*this, accepted) : nullptr;
    if (!record) return;
    const auto& launch = accepted.attempt.call.launch;
    auto& seen = record->of_architecture.get<SeenShapes>();
    const std::scoped_lock lock{seen.mutex};
    if (seen.shapes.size() == most_remembered) seen.shapes.clear();
    if (seen.shapes.insert(launch).second) {
        const auto kernel = record->as_launched(launch, *accepted.known);
        seen.launches = journal.add_stats(launch_stats({launch, kernel, record->device}));
        if (!seen.launches) journal.add_blind_spot(std::string{too_many_kernels});
    }
    if (seen.launches) ++*seen.launches;
}

}  // namespace launchcheck
