#pragma once

// What the programs that link to the driver have in common.

#include <cuda.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>

inline void require(CUresult result) {
    if (result == CUDA_SUCCESS) return;
    std::fprintf(stderr, "a call that had to succeed returned %d\n", result);
    std::exit(70);
}

inline void use_device(CUdevice device = 0) {
    CUcontext context = nullptr;
    require(cuInit(0));
    require(cuDevicePrimaryCtxRetain(&context, device));
    require(cuCtxSetCurrent(context));
}

inline std::string contents_of(const std::string& path) {
    std::ifstream file{path};
    return {std::istreambuf_iterator<char>{file}, {}};
}

// The image is freed at once, as the driver allows.
inline CUmodule load_module(const std::string& path) {
    CUmodule module = nullptr;
    require(cuModuleLoadData(&module, contents_of(path).c_str()));
    return module;
}

inline CUfunction function_of(CUmodule module, const char* name) {
    CUfunction function = nullptr;
    require(cuModuleGetFunction(&function, module, name));
    return function;
}

template <class Function>
Function* procedure(const char* name, int version, cuuint64_t flags = 0) {
    void* function = nullptr;
    require(cuGetProcAddress(name, &function, version, flags, nullptr));
    return reinterpret_cast<Function*>(function);
}

// On a second GPU if there is one.
inline CUcontext new_context() {
    int devices = 0;
    require(cuDeviceGetCount(&devices));
    CUcontext context = nullptr;
    require(procedure<CUresult(CUcontext*, unsigned, CUdevice)>("cuCtxCreate", 3020)(&context, 0, devices > 1 ? 1 : 0));
    return context;
}

inline CUstream new_stream(unsigned flags = 0) {
    CUstream stream = nullptr;
    require(cuStreamCreate(&stream, flags));
    return stream;
}

inline CUdeviceptr allocate(std::size_t bytes) {
    CUdeviceptr address = 0;
    require(cuMemAlloc(&address, bytes));
    return address;
}

// For a kernel that takes one pointer, which is null.
inline void** null_argument() {
    static void* pointer = nullptr;
    static std::array<void*, 1> arguments{&pointer};
    return arguments.data();
}
