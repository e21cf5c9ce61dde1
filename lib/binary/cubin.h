// What a cubin tells of its kernels, their machine code and their source lines.

#pragma once

#include <vector>

#include "binary/elf_file.h"
#include "model/finding.h"
#include "model/kernel.h"
#include "model/target.h"

namespace launchcheck {

inline bool is_cubin(const Elf& elf) { return elf.header().e_machine == EM_CUDA; }

Target cubin_target(const Elf& cubin);
std::vector<Kernel> cubin_kernels(const Elf& cubin);

// Empty for a cubin that is older than sm_70.
TraitsBySymbol cubin_traits(const Elf& cubin);

// The PTX that the cubin was compiled from, if that was with -lineinfo or -G.
std::string cubin_ptx(const Elf& cubin);

// What ptxas was given, with a space between the words. Empty for a cubin from before CUDA 12.8.
std::string cubin_ptxas_options(const Elf& cubin);

// The digest is the same for two builds with the same kernels, machine code, constants and shared memory.
std::uint64_t code_digest(const Elf& cubin);

// The file and line of an instruction in a relocated cubin that was built with -lineinfo or -G.
std::optional<Frame> source_line(const Elf& cubin, std::uint64_t address);
// The same in a cubin as it was built, for an offset in a kernel.
std::optional<Frame> source_line(const Elf& cubin, std::string_view symbol, std::uint64_t offset);

// Of the files that ptxas found.
SourceTimes source_times(const Elf& cubin);

}  // namespace launchcheck
