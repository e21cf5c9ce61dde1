#pragma once

#include <string_view>

#include "dryrun/program.h"

namespace launchcheck::ptx {

// An instruction with no operands yet, from such as "mad.wide.u32". One with a modifier that we do not know is unknown.
Instruction decode(std::string_view opcode);

// Whether threads that run it can tell themselves apart, with no index.
bool gives_identity(std::string_view opcode);

}  // namespace launchcheck::ptx
