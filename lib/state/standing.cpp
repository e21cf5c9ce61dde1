#include "state/standing.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

namespace launchcheck {

Standing standing_of(std::vector<LaunchLog::Contents> logs, const Streams& streams) {
    Standing standing;
    for (auto& log : logs) {
        for (auto& entry : log.launches) {
            const auto [slot, number, ordinal] = entry.marking.marker;
            const auto passed_by = slot ? static_cast<std::int32_t>(*slot - number) : -1;
            if (passed_by > 0 || streams.is_finished(entry.stream, entry.moment)) {
                standing.finished.push_back(std::move(entry));
                continue;
            }
            if (!log.is_complete && &entry == &log.launches.front()) standing.some_were_dropped = true;
            if (!slot || passed_by == 0) standing.unfinished.push_back(std::move(entry));
        }
    }
    std::ranges::stable_sort(standing.unfinished, {}, &LoggedLaunch::moment);
    return standing;
}

}  // namespace launchcheck
