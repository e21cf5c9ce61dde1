// What libraries, frameworks and tools print in a log beside CUDA's error codes: messages, and a launch's numbers.

#pragma once

#include <vector>

#include "logs/recogniser.h"

namespace launchcheck {

std::vector<Recogniser> message_recognisers();

}  // namespace launchcheck
