#pragma once

#include <doctest/doctest.h>

#include <sstream>

#include "rules/tensor_maps.h"
#include "support/random_tensor_maps.h"

namespace launchcheck::testing {

// `answers` has a driver's result for each random call of that seed.
inline void check_tensor_maps(const std::string& answers, std::uint64_t seed, const Device& device) {
    RandomTensorMaps calls{seed};
    std::istringstream results{answers};
    int count = 0;
    for (int result = 0; results >> result; ++count) {
        const auto flaws = flaws_of(calls.next(), device);
        if (flaws.empty() == (result == 0)) continue;
        FAIL_CHECK("call ", count, " of seed ", seed, " returned ", result, ": ",
                   flaws.empty() ? std::string{} : flaws.front().what);
    }
    CHECK(count == RandomTensorMaps::count);
}

}  // namespace launchcheck::testing
