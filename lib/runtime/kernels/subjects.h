// A kernel as dry runs know it: its code, and whose it is.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "binary/image_code.h"
#include "frameworks/providers.h"
#include "model/coverage.h"
#include "runtime/check.h"

namespace launchcheck {

struct KernelSubject {
    std::string name;  // Demangled. Empty unless it is the user's own.
    bool is_own = true;
    bool is_from_python = false;             // Python knew of its first launch.
    std::shared_ptr<const KernelCode> code;  // Never null.
    std::optional<KernelCoverage> obstacle;  // Why it has no program.

    // What can be found without a program is only a warning.
    bool is_dry_run() const { return code->program || (is_own && code->axis_use); }
};

// The first call reads the code, and counts the kernel. It is for within a launch of the kernel, with no lock held.
const KernelSubject& subject_of(const Check& check, KernelRecord& record);

// For the call that this thread is in. `kernel` is null if no more than the symbol is known.
KernelOrigin origin_of(const std::string& symbol, const LoadedKernel* kernel);

// Nothing for the user's own kernel.
std::optional<std::string> provider_of(const KernelOrigin& origin, const Settings& settings);

// Nothing, unless a buffer is a block of a pool whose tensors we do not know.
std::optional<KernelCoverage> gap_for_pool(const State& state, const std::vector<Extent>& buffers);

// Does nothing for a kernel that is not the user's own.
void add_coverage(const Check& check, const KernelSubject& subject, KernelCoverage entry);

}  // namespace launchcheck
