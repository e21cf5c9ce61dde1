#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "model/fault_facts.h"
#include "model/finding.h"

namespace launchcheck {

// How long ago a launch was made.
using AgeOf = std::function<std::chrono::seconds(const PastLaunch&)>;

// kernel-hang, for at least one unfinished launch. With no `timeout`, something else has stopped the program.
Finding hang_finding(const FaultFacts& facts, std::optional<std::chrono::seconds> timeout, const AgeOf& age_of,
                     const Locate& locate);

}  // namespace launchcheck
