// Running another kernel in place of the program's own, with one more argument.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "driver/launch_call.h"
#include "model/kernel.h"

namespace launchcheck {

struct StandIn {
    CUfunction function = nullptr;
    std::vector<void*> values;                 // Its kernelParams.
    std::vector<std::uint64_t> last_argument;  // The last of them points here.
    std::shared_ptr<void> owner;               // Keeps the function loaded.
};

// Where each argument lies, with room for one more. Nothing, if the call does not give them as the driver demands.
std::optional<std::vector<void*>> argument_places(const LaunchCall& call, const Kernel& kernel);

// Compiles PTX for the current context, and waits for the kernels that run there. Throws InputError.
CUmodule load_ptx(const Driver& driver, const std::string& ptx, bool optimises, bool loads_skip_l1);

// All that a program can set on a kernel.
void copy_settings(const Driver& driver, CUfunction from, CUfunction to);

// Changes the executable's copy of the call's node, and leaves its graph as it is. False if that cannot be done, or if
// the GPU may itself change or launch the node.
bool replace_node(const Driver& driver, CUgraphExec executable, const LaunchCall& call, StandIn& stand_in);

}  // namespace launchcheck
