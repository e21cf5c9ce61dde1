#pragma once

#include <string>
#include <vector>

#include "binary/bytes.h"
#include "binary/image.h"
#include "model/inspection.h"

namespace launchcheck {

// The kernels whose symbol or name holds `pattern`, in which * stands for any text. A module's PTX is read only if it
// has no machine code. Throws InputError.
std::vector<ListedKernel> listed_kernels(const MappedFile& file, const std::vector<Module>& modules,
                                         const std::string& pattern);

}  // namespace launchcheck
