// Reads a kernel's code, finds out whose the kernel is, and keeps the coverage of the user's own kernels.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "binary/image_code.h"
#include "frameworks/providers.h"
#include "model/coverage.h"
#include "runtime/check.h"

namespace launchcheck {

// The first call reads the code, and counts the kernel. It must come within a launch of the kernel, with no lock held.
const KernelIdentity& identity_of(const Check& check, KernelRecord& record);

// For the call that this thread is in. `kernel` is null if no more than the symbol is known.
KernelOrigin origin_of(const std::string& symbol, const LoadedKernel* kernel);

// Nothing for the user's own kernel.
std::optional<std::string> provider_of(const KernelOrigin& origin, const Settings& settings);

// Nothing, unless a buffer is a block of a pool whose tensors we do not know.
std::optional<Gap> gap_for_pool(const MemoryMap& memory, const std::vector<Extent>& buffers);

// For when the GPU first checks a kernel, whoever owns it.
void count_gpu_checks(const Check& check, const KernelIdentity& identity, KernelCoverage entry);

// Does nothing for a kernel that is not the user's own.
void add_coverage(const Check& check, const KernelIdentity& identity, KernelCoverage entry);

}  // namespace launchcheck
