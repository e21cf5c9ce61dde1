#pragma once

#include <cstdint>
#include <optional>

#include "binary/elf_file.h"
#include "model/site.h"

namespace launchcheck {

// The file and line of an instruction in a relocated cubin that was built with -lineinfo or -G.
std::optional<Frame> source_line(const Elf& cubin, std::uint64_t address);

}  // namespace launchcheck
