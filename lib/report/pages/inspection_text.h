#pragma once

#include <string>

#include "model/inspection.h"

namespace launchcheck {

std::string inspection_text(const Inspection& inspection, bool colour);

}  // namespace launchcheck
