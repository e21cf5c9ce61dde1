#pragma once

#include <string_view>

#include "binary/image_code.h"
#include "dryrun/rules/witnesses.h"

namespace launchcheck {

// What the kernel's code and the launch's arguments add to a witness. `code` has a program, `kernel` is demangled, and
// `arguments` may be empty.
Witnessed witnessed(const Witness& witness, const KernelCode& code, std::string_view kernel, const Launch& launch,
                    std::string_view arguments);

}  // namespace launchcheck
