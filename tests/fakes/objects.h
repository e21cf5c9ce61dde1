#pragma once

// What the fake driver's handles point to.
//
// It pretends to be a machine with two H100s, and runs no kernel. FAKE_CUDA_RESULT=N makes every launch return N, and
// FAKE_CUDA_NO_GPU=1 makes cuInit fail. FAKE_CUDA_CLAIMS="ATTRIBUTE=VALUE ..." makes it lie about device attributes,
// given by their numbers. FAKE_CUDA_NO_CONTEXT=1 aborts a process that asks for a context.

#include <cuda.h>

#include <array>
#include <deque>
#include <list>

#include "h100.h"

namespace fake {
inline constexpr int devices = 2;
enum class Kind { function, kernel };
}  // namespace fake

struct CUctx_st {
    CUdevice device;
};

struct CUfunc_st {
    fake::Kind kind = fake::Kind::function;
    fake::Function facts;
    CUmodule module = nullptr;
    bool set_directly = false;  // cuFuncSetAttribute overrides cuKernelSetAttribute.
    bool is_probe = false;
};

struct CUkern_st {
    fake::Kind kind = fake::Kind::kernel;
    std::array<CUfunction, fake::devices> functions{};
    CUlibrary library = nullptr;
};

struct CUmod_st {
    std::deque<CUfunc_st> functions;
};

struct CUlib_st {
    std::array<CUmod_st, fake::devices> modules;
    std::deque<CUkern_st> kernels;
};

struct CUgraphNode_st {
    CUfunction function = nullptr;
    fake::Request request{};
    CUgraph child = nullptr;
};

struct CUgraph_st {
    std::list<CUgraphNode_st> nodes;
};

struct CUgraphExec_st {};

struct CUstream_st {
    CUcontext context = nullptr;
    CUgraph capture = nullptr;
};

namespace fake {

inline constinit thread_local CUcontext current_context = nullptr;

inline bool is(const void* handle, Kind kind) { return handle && *static_cast<const Kind*>(handle) == kind; }

inline bool is_own_stream(CUstream stream) {
    return stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD;
}

// A launch takes either kind of handle.
inline CUfunction function_in(const void* handle, CUcontext context) {
    if (is(handle, Kind::kernel) && context)
        return static_cast<const CUkern_st*>(handle)->functions.at(context->device);
    return is(handle, Kind::function) ? static_cast<CUfunction>(const_cast<void*>(handle)) : nullptr;
}

template <class Value, class Given>
CUresult give(Value* destination, Given value) {
    if (!destination) return CUDA_ERROR_INVALID_VALUE;
    *destination = value;
    return CUDA_SUCCESS;
}

template <class Parameters>
Request request_in(const Parameters& from) {
    return {{from.gridDimX, from.gridDimY, from.gridDimZ},
            {from.blockDimX, from.blockDimY, from.blockDimZ},
            from.sharedMemBytes};
}

inline void apply(Request& request, CUlaunchAttributeID id, const CUlaunchAttributeValue& value) {
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) request.cooperative = value.cooperative != 0;
    if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        request.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
}

}  // namespace fake
