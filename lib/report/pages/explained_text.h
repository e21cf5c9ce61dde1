#pragma once

#include <string>

#include "model/explained.h"

namespace launchcheck {

std::string explained_text(const Explained& explained, bool colour);

}  // namespace launchcheck
