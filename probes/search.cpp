#include "probes/search.h"

#include <algorithm>

namespace launchcheck {

std::optional<std::uint32_t> find_largest(std::uint32_t least, std::uint32_t most, std::uint32_t guess,
                                          const std::function<bool(std::uint32_t)>& works) {
    if (most < least) return std::nullopt;
    std::int64_t good = std::int64_t{least} - 1;
    std::int64_t bad = std::int64_t{most} + 1;
    const auto attempt = [&](std::int64_t value) {
        const bool worked = works(static_cast<std::uint32_t>(value));
        (worked ? good : bad) = value;
        return worked;
    };
    // Away from the guess in growing steps, until the limit lies between two values that were tried.
    const bool upwards = attempt(std::clamp(guess, least, most));
    for (std::int64_t step = 1; bad - good > 1; step *= 4) {
        if (attempt(upwards ? std::min(good + step, bad - 1) : std::max(bad - step, good + 1)) != upwards) break;
    }
    while (bad - good > 1) attempt(good + (bad - good) / 2);
    return good < least ? std::nullopt : std::optional{static_cast<std::uint32_t>(good)};
}

}  // namespace launchcheck
