// The control flow graph of a program, and its call graph.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ptx/program.h"

namespace launchcheck::ptx {

// Cuts each function into basic blocks, puts those in order, and finds their loops and joins. What cannot be reached or
// does nothing is dropped. Throws InputError for loops that are nested too deeply.
void build_cfg(Program& program);

// Gives a listing's program its basic blocks and their joins, and leaves its code as it was written.
void find_blocks(Program& program);

// The basic blocks that can come after `from` without passing `until`, in order. Only a loop leads back to `from`.
std::vector<std::uint32_t> blocks_after(const Program& program, std::uint32_t from, std::uint32_t until = nowhere);

std::uint32_t block_of(const Program& program, std::uint32_t instruction);

// The program's functions, each before all that it calls. Nothing, if there is a recursion.
std::optional<std::vector<std::uint32_t>> callers_first(const Program& program);

inline std::span<const Instruction> code_of(const Program& program, const Function& function) {
    return std::span{program.code}.subspan(function.first, function.end - function.first);
}

}  // namespace launchcheck::ptx
