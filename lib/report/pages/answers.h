#pragma once

#include <string>

#include "model/answers.h"

namespace launchcheck {

std::string explained_text(const Explained& explained, bool colour);

// Unless it lists all, a file with very many kernels gets a summary.
std::string inspection_text(const Inspection& inspection, bool lists_all, bool colour);

}  // namespace launchcheck
