// A fake of NVIDIA's Sanitizer API. FAKE_SANITIZER_LOG has it print each patching and unpatching.

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <set>

#include "driver/sanitizer_api.h"
#include "gpu.h"
#include "patched.h"
#include "runtime_tracing.h"

extern "C" fake::RuntimeTracing fake_runtime_tracing;

namespace {

using namespace launchcheck::sanitizer;

constexpr Result invalid_operation = 6;

Callback* callback = nullptr;
void* user = nullptr;
std::set<CUcontext> with_patches;
std::set<CUmodule> patched;
const void* launch_data = nullptr;
bool is_calling_back = false;

CUdeviceptr trace(const CUgraphNode_st& work, std::uint64_t grid) {
    auto* const function = work.function;
    // Once a graph is destroyed, the real one names the executable's own node.
    const NodeData node{.node = work.copy_of && *work.graph_exists ? work.copy_of : const_cast<CUgraphNode>(&work),
                        .type = CU_GRAPH_NODE_TYPE_KERNEL,
                        .launch = {.context = fake::current_context,
                                   .module = function->module,
                                   .function = function,
                                   .symbol = function->facts.name.c_str(),
                                   .grid_id = grid}};
    launch_data = nullptr;
    is_calling_back = true;
    callback(user, launches, launch_begins + 2, nullptr);  // The real one makes calls that were never enabled.
    if (work.copy_of) callback(user, graphs, node_begins, &node);
    if (!work.copy_of) callback(user, launches, launch_begins, &node.launch);
    is_calling_back = false;
    return patched.contains(function->module) ? std::bit_cast<CUdeviceptr>(launch_data) : 0;
}

Result change(const char* what) {
    if (is_calling_back) std::abort();  // The real one would deadlock.
    if (std::getenv("FAKE_SANITIZER_LOG")) std::puts(what);
    return fake::wait_for_gpu() == CUDA_SUCCESS ? 0 : invalid_operation;
}

}  // namespace

extern "C" {

Result sanitizerSubscribe(Handle* /*subscriber*/, Callback* its_callback, void* its_user) {
    if (fake::usable || fake_runtime_tracing.callback) return invalid_operation;
    callback = its_callback;
    user = its_user;
    fake_launch_tracing = trace;
    fake_runtime_tracing.callback = [](void*, CUpti_CallbackDomain, CUpti_CallbackId id, const void* data) {
        callback(user, runtime_calls, id, data);
    };
    return 0;
}

Result sanitizerEnableCallback(std::uint32_t enables, Handle /*subscriber*/, Domain domain, unsigned id) {
    if (domain == runtime_calls) fake_runtime_tracing.enabled.set(id, enables != 0);
    return 0;
}

Result sanitizerAddPatches(const void* image, CUcontext context) {
    constexpr std::uint32_t fatbin_magic = 0xba55ed50;
    return *static_cast<const std::uint32_t*>(image) == fatbin_magic && with_patches.insert(context).second
               ? 0
               : invalid_operation;
}

Result sanitizerPatchInstructions(Instruction /*instruction*/, CUmodule /*module*/, const char* /*function*/) {
    return with_patches.contains(fake::current_context) ? 0 : invalid_operation;
}

Result sanitizerPatchModule(CUmodule module) {
    return patched.insert(module).second ? change("patch") : invalid_operation;
}
Result sanitizerUnpatchModule(CUmodule module) {
    return patched.erase(module) == 1 ? change("unpatch") : invalid_operation;
}

Result sanitizerSetLaunchCallbackData(Handle /*launch*/, CUfunction /*function*/, Handle /*stream*/, const void* data) {
    launch_data = data;
    return 0;
}

Result sanitizerGetFunctionPcAndSize(CUmodule /*module*/, const char* /*symbol*/, std::uint64_t* address,
                                     std::uint64_t* size) {
    *address = 0;
    *size = 4096;
    return 0;
}

}  // extern "C"
