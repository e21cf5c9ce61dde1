#pragma once

#include <string_view>

#include "code/program.h"
#include "model/kernel.h"

namespace launchcheck {

// Of each kernel of a module, from one scan of its text.
TraitsBySymbol ptx_traits(std::string_view ptx);

FlowTraits flow_traits(const ptx::Program& program);

}  // namespace launchcheck
