// The fake driver's memory. The host cannot read it at its addresses, which are handed out again as soon as they are
// free.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <utility>

#include "gpu.h"

using fake::give;

namespace {

constexpr std::size_t total_memory = std::size_t{80} << 30;
constexpr std::size_t resident_threads = fake::multiprocessors * 2048;
constexpr CUdeviceptr first_address = CUdeviceptr{0x2000} << 32;

struct Block {
    std::size_t size;
    CUcontext context;
    std::string contents;  // As far as they were written.
};

std::map<CUdeviceptr, Block> blocks;
std::size_t allocated_bytes = 0;
CUdeviceptr full_below = first_address;
std::map<const void*, std::size_t> registered;
std::size_t stack_bytes = 1024;
std::size_t reserve = stack_bytes * resident_threads;

std::size_t free_memory() { return total_memory - reserve - allocated_bytes; }

const std::pair<const CUdeviceptr, Block>* holder_of(CUdeviceptr address, std::size_t size) {
    const auto after = blocks.upper_bound(address);
    const auto* before = after == blocks.begin() ? nullptr : &*std::prev(after);
    return before && address + size <= before->first + before->second.size ? before : nullptr;
}

template <class Access>
CUresult access(CUdeviceptr address, std::size_t size, Access with) {
    if (const auto result = fake::check_stream(nullptr); result != CUDA_SUCCESS) return result;
    const auto* holder = holder_of(address, size);
    if (!holder) return CUDA_ERROR_INVALID_VALUE;
    auto& contents = blocks.at(holder->first).contents;
    contents.resize(std::max<std::size_t>(contents.size(), address - holder->first + size));
    with(&contents[address - holder->first]);
    return CUDA_SUCCESS;
}

bool is_registered(const void* memory) {
    return std::ranges::any_of(registered, [&](const auto& each) {
        return std::bit_cast<std::uintptr_t>(memory) - std::bit_cast<std::uintptr_t>(each.first) < each.second;
    });
}

// It moves no bytes.
CUresult give_to(CUstream stream, CUdeviceptr address, std::size_t size) {
    if (const auto result = fake::check_stream(stream); result != CUDA_SUCCESS) return result;
    return holder_of(address, size) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

bool fake::is_reachable(CUdeviceptr address, std::size_t size) {
    const auto* holder = holder_of(address, size);
    const auto* owner = holder ? holder->second.context : nullptr;
    return owner && (owner->device == current_context->device || current_context->reaches_peers);
}

CUdeviceptr fake::allocate(std::size_t size) {
    auto address = full_below;
    for (auto next = blocks.lower_bound(address); next != blocks.end() && address + size > next->first; ++next) {
        address = (next->first + next->second.size + 511) / 512 * 512;
        if (next->first == full_below) full_below = address;
    }
    blocks[address] = {size, current_context};
    allocated_bytes += size;
    return address;
}

std::size_t fake::stack_limit() { return stack_bytes; }

CUresult fake::reserve_stack(std::size_t bytes) {
    if (bytes > 523360) return CUDA_ERROR_INVALID_VALUE;
    if (bytes <= stack_bytes) return CUDA_SUCCESS;
    reserve = 0;  // Also if the new one does not fit.
    if ((bytes + 928) * resident_threads > free_memory()) return CUDA_ERROR_OUT_OF_MEMORY;
    reserve = (bytes + 928) * resident_threads;
    return give(&stack_bytes, bytes);
}

extern "C" {

CUresult cuCtxSetLimit(CUlimit /*limit*/, size_t value) { return fake::reserve_stack(value); }
CUresult cuCtxGetLimit(size_t* value, CUlimit /*limit*/) { return give(value, stack_bytes); }

CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
    give(free, free_memory());
    return give(total, total_memory);
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream stream) {
    if (const auto result = fake::check_stream(stream); result != CUDA_SUCCESS) return result;
    if (size > free_memory()) return CUDA_ERROR_OUT_OF_MEMORY;
    return give(address, fake::allocate(size));
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t size) {
    const auto result = fake::check_unsafe_call();
    return result == CUDA_SUCCESS ? cuMemAllocAsync(address, size, CU_STREAM_PER_THREAD) : result;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream /*stream*/) {
    const auto freed = blocks.extract(address);
    if (!freed) return CUDA_ERROR_INVALID_VALUE;
    allocated_bytes -= freed.mapped().size;
    full_below = std::min(full_below, address);
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    const auto result = cuCtxSynchronize();
    return result == CUDA_SUCCESS ? cuMemFreeAsync(address, nullptr) : result;
}

// It is asked for a range's start and size.
CUresult cuPointerGetAttributes(unsigned /*count*/, CUpointer_attribute* /*attributes*/, void** answers,
                                CUdeviceptr address) {
    const auto* holder = holder_of(address, 1);
    give(static_cast<CUdeviceptr*>(answers[0]), holder ? holder->first : 0);
    return give(static_cast<size_t*>(answers[1]), holder ? holder->second.size : 0);
}

CUresult cuMemHostRegister_v2(void* memory, size_t size, unsigned /*flags*/) {
    registered[memory] = size;
    return fake::check_unsafe_call();
}
CUresult cuMemHostUnregister(void* /*memory*/) { return fake::check_unsafe_call(); }
CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* address, void* memory, unsigned /*flags*/) {
    return give(address, std::bit_cast<CUdeviceptr>(memory));
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t size) {
    return access(to, size, [&](char* bytes) { std::memcpy(bytes, from, size); });
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t size) {
    fake::wait_for_gpu();
    return access(from, size, [&](char* bytes) { std::memcpy(to, bytes, size); });
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t size) {
    return access(to, size, [&](char* bytes) { std::memset(bytes, value, size); });
}

// These two move bytes only for registered memory, as a patched launch's table and the copy of a launch's data are.
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
    return is_registered(from) ? cuMemcpyHtoD_v2(to, from, size) : give_to(stream, to, size);
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t size, CUstream stream) {
    const auto result = give_to(stream, from, size);
    if (result != CUDA_SUCCESS || !is_registered(to)) return result;
    const auto& [base, block] = *holder_of(from, size);
    std::memset(to, 0, size);
    if (from - base < block.contents.size()) block.contents.copy(static_cast<char*>(to), size, from - base);
    return result;
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr /*from*/, size_t size, CUstream stream) {
    return give_to(stream, to, size);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr /*from*/, size_t size) { return give_to(nullptr, to, size); }

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext /*its*/, CUdeviceptr /*from*/, CUcontext /*other*/, size_t size) {
    return give_to(nullptr, to, size);
}

CUresult cuPointerSetAttribute(const void* /*value*/, CUpointer_attribute /*attribute*/, CUdeviceptr address) {
    return give_to(nullptr, address, 1);
}

CUresult cuCtxSetFlags(unsigned /*flags*/) { return fake::check_stream(nullptr); }

CUresult cuGraphicsMapResources(unsigned /*count*/, CUgraphicsResource* /*resources*/, CUstream stream) {
    return fake::check_stream(stream);
}

[[gnu::alias("cuGraphicsMapResources")]] decltype(cuGraphicsUnmapResources) cuGraphicsUnmapResources;

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char /*value*/, size_t size, CUstream stream) {
    return give_to(stream, to, size);
}

CUresult cuMemsetD2D8_v2(CUdeviceptr to, size_t pitch, unsigned char /*value*/, size_t /*width*/, size_t rows) {
    return give_to(nullptr, to, pitch * rows);
}

CUresult cuMemAllocHost_v2(void** memory, size_t size) { return give(memory, std::calloc(size, 1)); }

CUresult cuMemFreeHost(void* memory) {
    std::free(memory);
    return cuCtxSynchronize();
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned /*flags*/) {
    return cuMemAlloc_v2(address, size);
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* /*handle*/, CUdeviceptr address) { return give_to(nullptr, address, 1); }

}  // extern "C"
