#pragma once

#include <cstdint>
#include <vector>

#include "ptx/program.h"

namespace launchcheck::ptx {

// Cuts each function into basic blocks, puts those in order, and finds their loops and joins. What cannot be reached or
// does nothing is dropped. Throws InputError for loops that are nested too deeply.
void build_cfg(Program& program);

// The basic blocks that can come after `from` without passing `until`, in order. It is among them only in a loop.
std::vector<std::uint32_t> blocks_after(const Program& program, std::uint32_t from, std::uint32_t until = nowhere);

std::uint32_t block_of(const Program& program, std::uint32_t instruction);

}  // namespace launchcheck::ptx
