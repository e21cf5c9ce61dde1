// The fake driver's devices and contexts, and the lookup of its functions.

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "gpu.h"
#include "process/modules.h"
#include "runtime_tracing.h"

using fake::give;

namespace {

std::array<CUctx_st, fake::devices> primary_contexts{{{0}, {1}}};
thread_local std::vector<CUcontext> pushed_over;

struct Revision {
    std::string_view name;
    int since;
    std::string_view suffix = "_v2";
};

// From these versions on, a name stands for another symbol.
constexpr auto revisions = std::to_array<Revision>({{"cuGetProcAddress", 12000},
                                                    {"cuGraphAddKernelNode", 12000},
                                                    {"cuGraphKernelNodeSetParams", 12000},
                                                    {"cuGraphExecKernelNodeSetParams", 12000},
                                                    {"cuGraphAddNode", 12030},
                                                    {"cuCtxCreate", 3020},
                                                    {"cuMemAlloc", 3020},
                                                    {"cuMemFree", 3020},
                                                    {"cuStreamBeginCapture", 10010},
                                                    {"cuMemcpyHtoD", 3020},
                                                    {"cuMemcpyHtoDAsync", 3020},
                                                    {"cuMemAllocHost", 3020},
                                                    {"cuMemcpyDtoDAsync", 3020},
                                                    {"cuMemcpyBatchAsync", 13000},
                                                    {"cuLaunchHostFunc", 13010},
                                                    {"cuGraphAddNode", 13040, "_v3"},
                                                    {"cuGraphNodeSetParams", 13040},
                                                    {"cuStreamQuery", 14000}});

}  // namespace

extern "C" {

fake::RuntimeTracing fake_runtime_tracing;

CUresult cuInit(unsigned /*flags*/) {
    if (std::getenv("FAKE_CUDA_NO_GPU")) return CUDA_ERROR_NO_DEVICE;
    if (std::getenv("FAKE_CUDA_STUB")) return CUDA_ERROR_STUB_LIBRARY;
    [[maybe_unused]] static const bool first = fake::usable =
        pthread_atfork(nullptr, nullptr, [] { fake::usable = false; }) == 0;
    return fake::check_process();
}

CUresult cuDriverGetVersion(int* version) {
    const char* chosen = std::getenv("FAKE_CUDA_VERSION");
    return give(version, chosen ? std::atoi(chosen) : FAKE_DRIVER_VERSION);
}

CUresult cuDeviceGetCount(int* count) { return fake::usable ? give(count, fake::devices) : CUDA_ERROR_NOT_INITIALIZED; }

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
    std::snprintf(name, size, "Fake H100");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
    const char* claims = std::getenv("FAKE_CUDA_CLAIMS");
    const auto padded = " " + std::string{claims ? claims : ""};
    const auto key = " " + std::to_string(attribute) + "=";
    if (const auto at = padded.find(key); at != std::string::npos)
        return give(value, std::atoi(&padded[at + key.size()]));
    const auto known = fake::device_attribute(attribute);
    return known ? give(value, *known) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
    if (std::getenv("FAKE_CUDA_NO_CONTEXT")) std::abort();
    return give(context, &primary_contexts.at(device));
}
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) { return give(&primary_contexts.at(device).destroyed, true); }
CUresult cuCtxCreate_v2(CUcontext* context, unsigned /*flags*/, CUdevice device) {
    return cuCtxPushCurrent(*context = new CUctx_st{device});
}
CUresult cuCtxDestroy_v2(CUcontext context) { return give(&context->destroyed, true); }
CUresult cuCtxEnablePeerAccess(CUcontext /*peer*/, unsigned /*flags*/) {
    return give(&fake::current_context->reaches_peers, true);
}

CUresult cuCtxSetCurrent(CUcontext context) {
    fake::current_context = context;
    return fake::check_process();
}

CUresult cuCtxGetCurrent(CUcontext* context) { return give(context, fake::current_context); }

CUresult cuCtxSynchronize() {
    const auto result = fake::check_unsafe_call();
    return result == CUDA_SUCCESS ? fake::wait_for_gpu() : result;
}

CUresult cuCtxGetDevice(CUdevice* device) {
    return fake::current_context ? give(device, fake::current_context->device) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    pushed_over.push_back(fake::current_context);
    return cuCtxSetCurrent(context);
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
    give(context, fake::current_context);
    fake::current_context = pushed_over.back();
    pushed_over.pop_back();
    return CUDA_SUCCESS;
}

// Like the real driver it hands out its own functions, which dlsym under a preload would not.
CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) {
    std::string symbol = name;
    for (const auto& revision : revisions) {
        if (revision.name == name && version >= revision.since) symbol = std::string{name}.append(revision.suffix);
    }
    const auto self = launchcheck::module_at(&primary_contexts).value();
    *function = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0 ? self.symbol(symbol + "_ptsz") : nullptr;
    if (!*function) *function = self.symbol(symbol);
    give(status, *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    return CUDA_SUCCESS;
}

#undef cuGetProcAddress
CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags) {
    cuGetProcAddress_v2(name, function, version, flags, nullptr);
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

}  // extern "C"
