#pragma once

#include <vector>

#include "binary/elf_file.h"
#include "model/kernel.h"
#include "model/target.h"

namespace launchcheck {

inline bool is_cubin(const Elf& elf) { return elf.header().e_machine == EM_CUDA; }

Target cubin_target(const Elf& cubin);
std::vector<Kernel> cubin_kernels(const Elf& cubin);

// Nothing, if it has no such kernel or is older than sm_70.
std::optional<CodeTraits> cubin_traits(const Elf& cubin, std::string_view symbol);

}  // namespace launchcheck
