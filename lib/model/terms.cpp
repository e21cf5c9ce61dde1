#include "model/terms.h"

namespace launchcheck {

const Terms& terms_of(Language language) {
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
                                 .wide_index = "numba.int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x",
                                 .launch = "kernel[grid, block]",
                                 .shared_size = "the last value in kernel[grid, block, stream, bytes]",
                                 .rounded_up = "(n + {} - 1) // {}",
                                 .opt_in = drivers_opt_in};
    static constexpr Terms triton{.block_indices = {"tl.program_id(0)", "tl.program_id(1)", "tl.program_id(2)"},
                                  .grid_sizes = {"tl.num_programs(0)", "tl.num_programs(1)", "tl.num_programs(2)"},
                                  .barrier = "tl.debug_barrier()",
                                  .warp_barrier = "",
                                  .wide_index = "tl.program_id(0).to(tl.int64) * stride",
                                  .launch = "kernel[grid]",
                                  .rounded_up = "triton.cdiv(n, BLOCK)",
                                  .opt_in = drivers_opt_in};
    static constexpr std::array by_language{&cuda, &cupy, &numba, &triton};
    return *by_language.at(static_cast<std::size_t>(language));
}

}  // namespace launchcheck
