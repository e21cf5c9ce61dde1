#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace launchcheck {

// The largest value from `least` to `most` that `works`, given that all below it work and none above. Nothing, if not
// even `least` does. A right `guess` takes two calls, and a wrong one a number that grows with the logarithm of its
// error. No value is tried twice, and the one above the result has been tried unless that is over `most`.
std::optional<std::uint32_t> find_largest(std::uint32_t least, std::uint32_t most, std::uint32_t guess,
                                          const std::function<bool(std::uint32_t)>& works);

}  // namespace launchcheck
