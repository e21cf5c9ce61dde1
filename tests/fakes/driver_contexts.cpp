// The fake driver's devices, contexts and streams, and the lookup of its functions.

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "objects.h"
#include "process/modules.h"
#include "runtime_tracing.h"

using fake::give;

namespace {

std::array<CUctx_st, fake::devices> primary_contexts{{{0}, {1}}};
thread_local std::vector<CUcontext> pushed_over;

struct Revision {
    std::string_view name;
    int since;
};

// From these versions on, a name stands for its _v2 symbol.
constexpr auto revisions = std::to_array<Revision>({{"cuGetProcAddress", 12000},
                                                    {"cuGraphAddKernelNode", 12000},
                                                    {"cuGraphKernelNodeSetParams", 12000},
                                                    {"cuGraphExecKernelNodeSetParams", 12000},
                                                    {"cuGraphAddNode", 12030}});

}  // namespace

extern "C" {

fake::RuntimeTracing fake_runtime_tracing;

CUresult cuInit(unsigned /*flags*/) { return std::getenv("FAKE_CUDA_NO_GPU") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return give(version, FAKE_DRIVER_VERSION); }
CUresult cuDeviceGetCount(int* count) { return give(count, fake::devices); }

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
CUresult cuCtxSetCurrent(CUcontext context) { return give(&fake::current_context, context); }
CUresult cuCtxGetCurrent(CUcontext* context) { return give(context, fake::current_context); }
CUresult cuCtxSynchronize() { return CUDA_SUCCESS; }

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

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
    return give(stream, new CUstream_st{fake::current_context});
}
CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) { return give(context, stream->context); }
CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode /*mode*/) {
    return give(&stream->capture, new CUgraph_st);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
    give(graph, stream->capture);
    return give(&stream->capture, nullptr);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
    const bool capturing = fake::is_own_stream(stream) && stream->capture;
    return give(status, capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE);
}

// Like the real driver it hands out its own functions, which dlsym under a preload would not.
CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) {
    std::string symbol = name;
    for (const auto& revision : revisions) {
        if (revision.name == name && version >= revision.since) symbol += "_v2";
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
