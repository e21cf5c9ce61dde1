// What we use of NVIDIA's Sanitizer API. Its library is found at run time, and its headers are in no package that the
// build needs. A struct here has only the first members of NVIDIA's.

#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>

namespace launchcheck::sanitizer {

using Result = int;  // 0 for success.
using Handle = void*;

// NOLINTBEGIN(performance-enum-size)
enum Domain : unsigned { runtime_calls = 2, resources = 3, launches = 5, graphs = 10 };
enum Instruction : unsigned {
    global_access = 3,
    shared_access = 4,
    asynchronous_copy = 14,
    bulk_load = 30,
    bulk_store = 35,
    bulk_reduction = 37,
    tensor_load = 43,  // A library that is older than 13.3 takes this, and patches nothing.
};
// NOLINTEND(performance-enum-size)

// The ids of callbacks, within their domains. Those of the runtime's calls are CUPTI's.
inline constexpr unsigned module_unloading = 10;
inline constexpr unsigned launch_begins = 1;
inline constexpr unsigned node_begins = 4;

struct ModuleData {
    CUcontext context;
    CUmodule module;
};

struct LaunchData {
    CUcontext context;
    CUstream stream;
    Handle stream_handle;
    CUmodule module;
    CUfunction function;
    const char* symbol;
    std::array<std::uint32_t, 9> shape;
    std::uint64_t grid_id;
    Handle launch;
};

struct NodeData {
    CUgraphExec executable;
    std::uint32_t replay;
    CUgraphNode node;
    CUgraphNodeType type;
    LaunchData launch;  // For a kernel.
};

using Callback = void(void* user, Domain domain, unsigned id, const void* data);

using Subscribe = Result(Handle* subscriber, Callback* callback, void* user);
using EnableCallback = Result(std::uint32_t enables, Handle subscriber, Domain domain, unsigned id);
using AddPatches = Result(const void* image, CUcontext context);
using PatchInstructions = Result(Instruction instruction, CUmodule module, const char* function);
using ChangeModule = Result(CUmodule module);
using SetLaunchData = Result(Handle launch, CUfunction function, Handle stream, const void* data);
using LocateFunction = Result(CUmodule module, const char* symbol, std::uint64_t* address, std::uint64_t* size);

}  // namespace launchcheck::sanitizer
