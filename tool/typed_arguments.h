#pragma once

#include <string_view>
#include <vector>

#include "check/silent_check.h"

namespace launchcheck {

// From such as "buffer:4000,1000,0.5,?": for each parameter a buffer of so many bytes, a number, or ? for a value that
// is not known. Throws InputError.
GivenArguments typed_arguments(std::string_view typed, const std::vector<Parameter>& parameters);

}  // namespace launchcheck
