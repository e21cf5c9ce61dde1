// The GPU's exceptions, as cuda-gdb and compute-sanitizer name them.

#pragma once

#include "logs/recogniser.h"

namespace launchcheck {

// Gives an exception as a message, and as the error that the program gets for it.
Recogniser exception_recogniser();

}  // namespace launchcheck
