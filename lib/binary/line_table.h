#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "binary/elf_file.h"
#include "model/finding.h"

namespace launchcheck {

// The file and line of an instruction in a relocated cubin that was built with -lineinfo or -G.
std::optional<Frame> source_line(const Elf& cubin, std::uint64_t address);

// Of the files that ptxas found.
SourceTimes source_times(const Elf& cubin);

// The copy of the PTX in such a cubin has lost its .loc and .file directives. This puts them back, as far as the
// machine code tells.
std::string with_source_lines(const Elf& cubin, const std::string& ptx);

}  // namespace launchcheck
