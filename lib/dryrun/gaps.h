// Why a kernel was not followed to its end, and what would help. The entries that these give have no kernel's name yet.

#pragma once

#include <cstdint>
#include <string_view>

#include "dryrun/snapshot.h"
#include "model/coverage.h"

namespace launchcheck {

// The reasons that lie outside the engine and the kernel's code.
enum class Gap : std::uint8_t {
    dry_runs_off,
    no_image,
    undescribed,
    refused,
    strayed,
    passed_over,
    unchecked_node,
    no_binary,
    no_arguments,
};

// Who asked for a dry run, which decides what else they can do.
enum class Asker : std::uint8_t { usual_run, thorough_run, check };

KernelCoverage coverage_for(Gap gap);
KernelCoverage coverage_for(KernelCode::Lack lack);
KernelCoverage coverage_for(const Outcome& outcome, Asker asker);
KernelCoverage coverage_in_pool(std::string_view framework, std::string_view remedy);

// Under --gpu-checks, for an access that an instrumented kernel leaves unchecked, and for a launch that had none.
KernelCoverage coverage_on_gpu(const Shortfall& shortfall);
KernelCoverage coverage_uninstrumented(std::string_view why, bool is_dry_run);

}  // namespace launchcheck
