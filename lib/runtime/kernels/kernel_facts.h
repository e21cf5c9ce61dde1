// Facts on a launch's kernel, from the driver and the kernel's image.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "driver/launch_call.h"
#include "model/facts.h"
#include "runtime/kernels/registry.h"

namespace launchcheck {

struct State;

// The facts on one launch, fresh from the driver. `kernel` may hold no more than a name.
struct FreshFacts {
    Launch launch;
    Kernel kernel;
    const Device* device = nullptr;
    LiveAnswers live;
    History history;
    std::optional<Passing> passing;
    Writing writing;
    std::shared_ptr<KernelRecord> record;
    const KnownKernel* known = nullptr;  // Null if the driver would not describe the kernel.

    LaunchFacts view() const { return {launch, kernel, *device, live, &history, passing, &writing}; }
};

enum class FactDepth : std::uint8_t {
    attributes,   // What the driver tells of the kernel.
    everything,   // Its image, and the driver's answers on this launch, too.
    free_memory,  // And the room for local memory.
};

// Asks the driver about a handle that no hook saw handed out, so the handle must be one that it accepts.
std::optional<Registration> identify(const State& state, const void* handle);

// Nothing if the driver will not tell the GPU. The call's handle is null, or one that the driver accepts.
std::optional<FreshFacts> gather(const State& state, const LaunchCall& call, FactDepth depth);

// `known` is what is known of the call's handle. Returns the same for the GPU on which the call runs, or null.
const KnownKernel* known_where_it_runs(const State& state, const LaunchCall& call, const KnownKernel* known);

// The same for before the driver has taken the call, and also for a kernel's first launch.
const KnownKernel* known_before_launch(const State& state, const LaunchCall& call, const KnownKernel* known);

// Whether no rule speaks against the launch of a known kernel.
bool is_good_for(const LaunchCall& call, const KnownKernel* known);

// Null if the driver will not tell. The call's handle is one that it accepts.
CUfunction function_that_runs(const State& state, const LaunchCall& call);

// What has happened to the kernel's limit on dynamic shared memory.
History opt_in_history(const State& state, const FreshFacts& facts);

// Whether the launch's shared memory is over that limit only since another thread's opt-in.
bool lowered_by_another_thread(const FreshFacts& facts);

}  // namespace launchcheck
