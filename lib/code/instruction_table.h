#pragma once

#include <string_view>

#include "code/instruction.h"

namespace launchcheck::ptx {

// An instruction with no operands yet, from such as "mad.wide.u32". One that the table lacks is not modelled, and one
// with a modifier that we do not know is not calculated.
Instruction decode(std::string_view opcode);

}  // namespace launchcheck::ptx
