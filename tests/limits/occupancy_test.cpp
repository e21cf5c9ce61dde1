#include "limits/occupancy.h"

#include <cuda.h>
#include <cuda_occupancy.h>
#include <doctest/doctest.h>

#include <random>

#include "devices/built_in.h"
#include "devices/stored_device.h"

using namespace launchcheck;

namespace {

cudaOccError toolkits_answer(cudaOccResult& result, const Kernel& kernel, const Device& device, int threads,
                             int shared) {
    cudaOccDeviceProp properties;
    properties.computeMajor = static_cast<int>(device.compute_capability.major);
    properties.computeMinor = static_cast<int>(device.compute_capability.minor);
    properties.maxThreadsPerBlock = static_cast<int>(device.max_threads_per_block);
    properties.maxThreadsPerMultiprocessor = static_cast<int>(device.max_threads_per_sm);
    properties.regsPerBlock = static_cast<int>(*device.registers_per_block);
    properties.regsPerMultiprocessor = static_cast<int>(device.registers_per_sm);
    properties.warpSize = warp_size;
    properties.sharedMemPerBlock = device.shared_per_block;
    properties.sharedMemPerMultiprocessor = device.shared_per_sm;
    properties.numSms = 1;
    properties.sharedMemPerBlockOptin = device.shared_per_block_opt_in;
    properties.reservedSharedMemPerBlock = device.reserved_shared_per_block;
    cudaOccFuncAttributes attributes;
    attributes.maxThreadsPerBlock = 1024;
    attributes.numRegs = static_cast<int>(*kernel.registers);
    attributes.sharedSizeBytes = *kernel.static_shared;
    attributes.numBlockBarriers = static_cast<int>(*kernel.barriers);
    attributes.shmemLimitConfig = kernel.max_dynamic_shared ? FUNC_SHMEM_LIMIT_OPTIN : FUNC_SHMEM_LIMIT_DEFAULT;
    attributes.maxDynamicSharedSizeBytes = kernel.max_dynamic_shared.value_or(0);
    const cudaOccDeviceState state;
    return cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &attributes, &state, threads, shared);
}

}  // namespace

TEST_CASE("occupancy agrees with the toolkit's calculator on every architecture that it knows") {
    std::mt19937 random{1};
    const auto below = [&](std::uint32_t limit) { return static_cast<std::uint32_t>(random() % limit); };
    int compared = 0;
    for (const auto capability : built_in_capabilities()) {
        const auto device = built_in_device(capability).value();
        // Older headers give these the barriers of 10.0. tests/run --all has the newest.
        if (CUDA_VERSION < 13050 && capability.major == 10 && capability.minor > 1) continue;
        for (int i = 0; i < 2000 && capability.major >= 3; ++i) {
            Kernel kernel{.registers = 1 + below(*device.registers_per_thread),
                          .static_shared = below(2) * below(20000),
                          .barriers = below(17)};
            if (below(2) == 0) kernel.max_dynamic_shared = device.shared_per_block_opt_in - *kernel.static_shared;
            const auto threads = 1 + below(below(2) == 0 ? 1024 : 128);
            const auto shared = below(2) * below(device.shared_per_block_opt_in);
            cudaOccResult expected{};
            if (toolkits_answer(expected, kernel, device, static_cast<int>(threads), static_cast<int>(shared)) !=
                CUDA_OCC_SUCCESS)
                continue;
            INFO(capability.major, ".", capability.minor, ": ", threads, " threads, ", *kernel.registers, " registers");
            REQUIRE(occupancy(kernel, device, threads, shared).blocks_per_sm == expected.activeBlocksPerMultiprocessor);
            ++compared;
        }
    }
    CHECK(compared > 30000);
}

TEST_CASE("the largest block falls in steps of four warps") {
    const auto h100 = named_device("h100-sxm");
    for (const auto& [registers, threads] :
         {std::pair{64, 1024}, {65, 896}, {80, 768}, {96, 640}, {104, 512}, {136, 384}, {200, 256}}) {
        CHECK(largest_block_for_registers(h100, registers) == threads);
    }
}

TEST_CASE("compute capability 1.x gives registers to whole blocks") {
    const auto device = named_device("1.1");
    CHECK(occupancy({.registers = 10}, device, 256, 0).blocks_per_sm == 3);
    CHECK(occupancy({.registers = 11}, device, 256, 0).blocks_per_sm == 2);
    CHECK(occupancy({.registers = 11}, device, 256, 0).limited_by(Resource::registers));
}
