#pragma once

#include <string_view>

#include "ptx/program.h"

namespace launchcheck::ptx {

// An instruction with no operands yet, from such as "mad.wide.u32". One that the table lacks is not modelled.
// With a modifier that we do not know, an access is not modelled either, and arithmetic is not calculated.
Instruction decode(std::string_view opcode);

}  // namespace launchcheck::ptx
