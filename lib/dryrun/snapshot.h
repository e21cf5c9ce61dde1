// Finds launches that are legal but wrong, by running a few of their blocks on the CPU.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "binary/image_code.h"
#include "model/coverage.h"
#include "model/facts.h"
#include "model/fault_facts.h"
#include "model/finding.h"
#include "model/witness.h"

namespace launchcheck {

// A step is one instruction of one warp.
inline constexpr std::uint64_t usual_steps = 400000;

// A dry run owns all that it reads, and never calls the driver. So `run`, `check` and a test are alike to it.
struct Snapshot {
    std::shared_ptr<const KernelCode> code;
    Launch launch;
    Kernel kernel;
    Device device;
    std::string arguments;
    std::vector<bool> unknown_arguments;  // By parameter.
    std::vector<Extent> buffers;
    std::uint64_t most_steps = usual_steps;  // A budget in steps, so that findings never depend on timing.
    GivenValues given;

    LaunchFacts facts() const { return {launch, kernel, device}; }
};

// What a launch's dry run adds to the reports of its instrumented copy, so that one mistake gives one finding.
struct GpuCheckHints {
    bool has_bad_access = false;  // It has reported an access that the instrumented kernel would report too.
    std::string overrun_fix;      // It has found the likely cause of any overrun.
    std::vector<std::optional<Frame>> unused_reads;  // Lines that read a tensor's padding, and drop what they read.
};

struct Outcome {
    std::vector<Finding> findings;
    std::optional<Extent> left_undone;  // With grid-too-small, the buffer that a next launch may go on in.
    std::optional<Extent> overrun;      // With buffer-overrun, the allocation, unless it is a framework's.
    GpuCheckHints for_gpu_checks;
    Foreseen foreseen;
    std::set<std::uint64_t> strays;      // The addresses that it took to lie in no buffer.
    std::optional<Shortfall> shortfall;  // Nothing, if every thread of the chosen blocks was followed to its end.
    Footprint footprint;
    std::uint64_t steps = 0;
};

// For a launch that the driver accepts.
Outcome dry_run(const Snapshot& snapshot);

// For one that it refuses. Each fix whose launch would overrun a buffer then says that a bounds check must come first.
Outcome dry_run_fixes(const Snapshot& snapshot, std::vector<Finding> findings);

// Has a finding if the launch uses bytes that nothing had written before it.
Outcome find_unwritten_read(const Snapshot& snapshot, const Unwritten& unwritten);

// The finding for a launch that has left that undone, once it is known to be needed.
Outcome explain_undone(const Snapshot& snapshot, const Undone& undone);

}  // namespace launchcheck
