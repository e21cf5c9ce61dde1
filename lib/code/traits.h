#pragma once

#include <string_view>

#include "model/kernel.h"

namespace launchcheck {

// Of each kernel of a module, from one scan of its text.
TraitsBySymbol ptx_traits(std::string_view ptx);

}  // namespace launchcheck
