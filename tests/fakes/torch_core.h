#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace c10 {

struct Device {
    std::int8_t type = 1;
    std::int8_t index = 0;
};

void reportMemoryUsageToProfiler(void* block, std::int64_t change, std::size_t allocated, std::size_t reserved,
                                 Device device);

}  // namespace c10

struct Gradients {
    std::array<std::int64_t, 3> words;
};

// It goes by the name of torch::autograd::Engine::execute.
Gradients execute_on_worker(void (*work)()) asm(
    "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_");

// An at::Tensor, which is returned in the caller's own place.
struct Handle {
    ~Handle() { object = nullptr; }

    void* object = nullptr;
};

// They go by the names of pybind11's caster for a tensor, and of at::zeros_like, which here returns what it is given.
bool load_tensor(Handle* caster, void* object,
                 bool converts) asm("_ZN8pybind116detail11type_casterIN2at6TensorEvE4loadENS_6handleEb");
Handle zeros_like(void* made) asm("_ZN2at4_ops10zeros_like4callERKNS_6TensorE");
