#pragma once

#include <vector>

#include "binary/bytes.h"

namespace launchcheck {

// A static library.
bool starts_archive(Bytes bytes);

// Its files, its own tables included.
std::vector<Bytes> archive_members(Bytes archive);

}  // namespace launchcheck
