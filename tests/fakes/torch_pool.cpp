// PyTorch's caching allocator, with its names and its virtual table. Like the real one it rounds sizes up to 512 bytes,
// packs its blocks closely, reports them under its lock, and throws when it is full.

#include <cuda.h>

#include <bit>
#include <map>
#include <mutex>
#include <stdexcept>

#include "torch_core.h"

namespace c10 {

struct DataPtr {
    ~DataPtr() { data = 0; }

    CUdeviceptr data = 0;
    std::array<void*, 3> rest{};
};

struct Allocator {
    virtual ~Allocator() = default;
#ifdef HAS_OTHER_SLOTS
    virtual int comes_first() { return 7; }
#endif
    virtual DataPtr allocate(std::size_t size) = 0;
};

namespace cuda::CUDACachingAllocator {
namespace Native {

class NativeCachingAllocator : public Allocator {
public:
    DataPtr allocate(std::size_t size) override { return {take(size)}; }

    CUdeviceptr take(std::size_t size) {
        const std::scoped_lock lock{mutex_};
        if (segment_ == 0) cuMemAlloc(&segment_, segment_size);
        size = (size + 511) / 512 * 512;
        auto address = segment_;
        for (const auto& [base, its_size] : blocks_) {
            if (address + size > base) address = base + its_size;
        }
        if (address + size > segment_ + segment_size) throw std::length_error{"out of memory"};
        report(address, static_cast<std::int64_t>(blocks_[address] = size));
        return address;
    }

    void give_back(CUdeviceptr address) {
        const std::scoped_lock lock{mutex_};
        report(address, -static_cast<std::int64_t>(blocks_.extract(address).mapped()));
    }

private:
    static constexpr std::size_t segment_size = 20 << 20;

    static void report(CUdeviceptr address, std::int64_t change) {
        reportMemoryUsageToProfiler(std::bit_cast<void*>(address), change, 0, 0, {});
    }

    std::mutex mutex_;
    CUdeviceptr segment_ = 0;
    std::map<CUdeviceptr, std::size_t> blocks_;
};

auto& native = *new NativeCachingAllocator;

}  // namespace Native

Allocator* volatile allocator = &Native::native;

extern "C" {

// 0 if it is full.
CUdeviceptr fake_allocate(std::size_t size) {
    try {
        return allocator->allocate(size).data;
    } catch (const std::length_error&) {
        return 0;
    }
}

static thread_local void* current_stream = nullptr;
void fake_set_stream(void* stream) { current_stream = stream; }

std::int32_t aoti_torch_get_current_cuda_stream(std::int32_t /*device*/, void** stream) {
    *stream = current_stream;
    return 0;
}

CUdeviceptr fake_raw_alloc(std::size_t size) { return Native::native.take(size); }
void fake_free(CUdeviceptr address) { Native::native.give_back(address); }

}  // extern "C"

}  // namespace cuda::CUDACachingAllocator
}  // namespace c10

namespace at {

// It has one block, which is rounded up to a power of two.
class CUDACachingHostAllocator : public c10::Allocator {
public:
    c10::DataPtr allocate(std::size_t size) override {
        if (!block_) cuMemAllocHost(&block_, std::bit_ceil(size));
        return {std::bit_cast<CUdeviceptr>(block_)};
    }

private:
    void* block_ = nullptr;
};

c10::Allocator* volatile host_allocator = new CUDACachingHostAllocator;

c10::Allocator* host_allocator_for(std::int8_t device) asm("_ZN2at16getHostAllocatorEN3c1010DeviceTypeE");
c10::Allocator* host_allocator_for(std::int8_t device) { return device == 1 ? host_allocator : nullptr; }

extern "C" CUdeviceptr fake_allocate_pinned(std::size_t size) { return host_allocator->allocate(size).data; }

}  // namespace at
