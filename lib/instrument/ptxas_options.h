#pragma once

#include <string_view>

#include "ptx/program.h"

namespace launchcheck::ptx {

// How an instrumented kernel must be compiled so that it gives its kernel's results.
struct Compilation {
    bool is_optimised = true;    // Code that is not iterations each product before a sum.
    bool loads_skip_l1 = false;  // Blocks may rely on that to see each other's writes.
};

// From the options with which ptxas compiled the kernel. Throws InputError for one that changes results, and that the
// driver's compiler cannot be given.
Compilation compilation_for(std::string_view ptxas_options, const Program& program);

}  // namespace launchcheck::ptx
