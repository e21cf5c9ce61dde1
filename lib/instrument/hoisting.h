// Takes checks out of loops. Where an address grows by the same step in each iteration, a thread tests its first and
// its last iteration before the loop. If both are good, it runs a copy of the loop that lacks those checks.

#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "instrument/plan.h"

namespace launchcheck::ptx {

struct Hoisted {
    std::string test;                  // Branches to the label unless all iterations are sure to be good.
    std::set<std::uint32_t> accesses;  // The instructions that the test covers.
};

// `last` is a branch back to `first`, and nothing jumps between them. Nothing, unless a check can be taken out.
std::optional<Hoisted> hoist_checks(const Listing& listing, const Plan& plan, std::uint32_t first, std::uint32_t last,
                                    std::string_view label);

}  // namespace launchcheck::ptx
