// The findings of twins, and the room that a twin has.

#pragma once

#include <cstdint>

#include "model/facts.h"
#include "rules/witnesses.h"

namespace launchcheck {

// For an overrun or a misaligned access that a twin has stopped.
Finding twin_finding(const Witness& witness, const Witnessed& seen);

// The most registers a thread with which a twin takes every block that its kernel takes, and runs as many blocks of
// this launch at once.
std::uint32_t registers_for_twin(const LaunchFacts& facts);

}  // namespace launchcheck
