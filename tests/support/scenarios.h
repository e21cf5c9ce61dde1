#pragma once

// The right answers for the programs of mistakes. They are the same on the fake driver and on a GPU.

#include "support/command.h"

namespace launchcheck::testing {

inline const std::string invalid_value = "CUDA_ERROR_INVALID_VALUE";

// `path` is a build of runtime_mistakes.cu, with its kind of runtime in its name: static or shared, and 12 or 13.
void check_runtime_mistakes(const std::string& path, const Words& environment);

void check_driver_mistakes(const Words& environment);

// `path` is a build of other_gpu.cu, named likewise.
void check_other_gpu(const std::string& path, const Words& environment);

// Those of state_mistakes.cpp.
void check_image_mistakes(const Words& environment);
void check_handle_mistakes(const Words& environment);
void check_argument_and_memory_mistakes(const Words& environment);
void check_graph_mistakes(const Words& environment);

// Those of faults.cpp, under --faults suspects and mark.
inline const Words fault_kinds{"wild", "null", "host", "freed", "misaligned", "overrun", "no_shared", "assert", "trap"};
inline const Words without_dry_runs{"LAUNCHCHECK_DRY_RUN=off"};  // They would find some of these beforehand.
std::string guilty_kernel(const std::string& kind);
void check_fault_is_named(const std::string& kind, const Words& environment);
void check_fault_endings(const Words& environment);

// Those of dry_run_cases.h.
void check_dry_run_cases_typed();
void check_dry_run_cases_live(const Words& environment);

// The probes find the limits of an H100 or H200.
void check_probes_find_hopper(const Words& environment);

}  // namespace launchcheck::testing
