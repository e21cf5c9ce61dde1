#pragma once

#include <vector>

#include "binary/elf_file.h"
#include "binary/target.h"
#include "model/kernel.h"

namespace launchcheck {

inline bool is_cubin(const Elf& elf) { return elf.header().e_machine == EM_CUDA; }

Target cubin_target(const Elf& cubin);
std::vector<Kernel> cubin_kernels(const Elf& cubin);

}  // namespace launchcheck
