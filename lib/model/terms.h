// How each language writes what a fix speaks of.

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "model/facts.h"
#include "model/launch.h"
#include "model/text.h"

namespace launchcheck {

struct Terms {
    using ByAxis = std::array<std::string_view, axes.size()>;

    ByAxis block_indices{"blockIdx.x", "blockIdx.y", "blockIdx.z"};
    ByAxis grid_sizes{"gridDim.x", "gridDim.y", "gridDim.z"};
    std::string_view barrier = "__syncthreads()";
    std::string_view warp_barrier = "__syncwarp()";  // Empty where the language has none.
    std::string_view ballot = "__ballot_sync";
    std::string_view atomic_add = "atomicAdd";
    std::string_view wide_index = "(size_t)blockIdx.x * blockDim.x + threadIdx.x";
    std::string_view launch = "kernel<<<grid, block>>>";
    std::string_view shared_size = "the third value in <<<>>>";
    std::string_view dynamic_shared;  // Empty where the author names that array, and not the compiler.
    std::string_view proxy_fence = "fence.proxy.async";
    std::string_view store_wait = "cp.async.bulk.commit_group and cp.async.bulk.wait_group.read";
    std::string_view wgmma_wait = "wgmma.wait_group";
    std::string_view copy_wait = "cp.async.wait_group";
    // In these three, {} stands for a number.
    std::string_view mbarrier_wait = "wait on that mbarrier with the parity {}";
    std::string_view rounded_up = "(n + {} - 1) / {}";
    std::string_view opt_in = "call cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, {})";

    std::string_view block_index(Axis axis) const { return block_indices.at(static_cast<std::size_t>(axis)); }
    std::string_view grid_size(Axis axis) const { return grid_sizes.at(static_cast<std::size_t>(axis)); }
};

inline std::string with_number(std::string_view term, std::uint64_t number) {
    return replaced(term, "{}", format("{}", number));
}

inline const Terms& terms_of(Language language) {
    // Numba and Triton have no word of their own for it.
    constexpr std::string_view drivers_opt_in =
        "call cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, {})";
    static constexpr Terms cuda;
    static constexpr Terms cupy{.launch = "kernel(grid, block, arguments)",
                                .shared_size = "shared_mem",
                                .rounded_up = "(n + {} - 1) // {}",
                                .opt_in = "set kernel.max_dynamic_shared_size_bytes = {}"};
    static constexpr Terms numba{.block_indices = {"cuda.blockIdx.x", "cuda.blockIdx.y", "cuda.blockIdx.z"},
                                 .grid_sizes = {"cuda.gridDim.x", "cuda.gridDim.y", "cuda.gridDim.z"},
                                 .barrier = "cuda.syncthreads()",
                                 .warp_barrier = "cuda.syncwarp()",
                                 .ballot = "cuda.ballot_sync",
                                 .atomic_add = "cuda.atomic.add",
                                 .wide_index = "numba.int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x",
                                 .launch = "kernel[grid, block]",
                                 .shared_size = "the last value in kernel[grid, block, stream, bytes]",
                                 .rounded_up = "(n + {} - 1) // {}",
                                 .opt_in = drivers_opt_in};
    static constexpr Terms triton{.block_indices = {"tl.program_id(0)", "tl.program_id(1)", "tl.program_id(2)"},
                                  .grid_sizes = {"tl.num_programs(0)", "tl.num_programs(1)", "tl.num_programs(2)"},
                                  .barrier = "tl.debug_barrier()",
                                  .warp_barrier = "",
                                  .atomic_add = "tl.atomic_add",
                                  .wide_index = "tl.program_id(0).to(tl.int64) * stride",
                                  .launch = "kernel[grid]",
                                  .dynamic_shared = "the block's shared memory",
                                  .proxy_fence = "fence_async_shared()",  // Only in Gluon does the author order these.
                                  .store_wait = "tma.store_wait()",
                                  .wgmma_wait = "warpgroup_mma_wait()",
                                  .rounded_up = "triton.cdiv(n, BLOCK)",
                                  .opt_in = drivers_opt_in};
    static constexpr Terms pallas{.barrier = "plgpu.barrier_arrive() and plgpu.barrier_wait()",
                                  .warp_barrier = "",
                                  .atomic_add = "plgpu.atomic_add",
                                  .dynamic_shared = "the block's SMEM",
                                  .proxy_fence = "plgpu.commit_smem()",
                                  .store_wait = "plgpu.wait_smem_to_gmem()",
                                  .wgmma_wait = "plgpu.wgmma_wait()",
                                  .copy_wait = "plgpu.wait_gmem_to_smem()",
                                  .mbarrier_wait = "call plgpu.barrier_wait() on that barrier",
                                  .rounded_up = "pl.cdiv(n, block)"};
    static constexpr std::array by_language{&cuda, &cupy, &numba, &triton, &pallas};
    return *by_language.at(static_cast<std::size_t>(language));
}

inline const Terms& terms_of(const LaunchFacts& facts) {
    return terms_of(facts.writing ? facts.writing->language : Language::cuda);
}

}  // namespace launchcheck
