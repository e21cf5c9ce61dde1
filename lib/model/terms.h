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
    std::string_view wide_index = "(size_t)blockIdx.x * blockDim.x + threadIdx.x";
    std::string_view launch = "kernel<<<grid, block>>>";
    std::string_view shared_size = "the third value in <<<>>>";
    // In these two, {} stands for a number.
    std::string_view rounded_up = "(n + {} - 1) / {}";
    std::string_view opt_in = "call cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, {})";

    std::string_view block_index(Axis axis) const { return block_indices.at(static_cast<std::size_t>(axis)); }
    std::string_view grid_size(Axis axis) const { return grid_sizes.at(static_cast<std::size_t>(axis)); }
};

inline std::string with_number(std::string_view term, std::uint64_t number) {
    return replaced(term, "{}", format("{}", number));
}

const Terms& terms_of(Language language);
inline const Terms& terms_of(const LaunchFacts& facts) {
    return terms_of(facts.writing ? facts.writing->language : Language::cuda);
}

}  // namespace launchcheck
