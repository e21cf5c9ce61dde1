#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace launchcheck {

// The arguments of cuTensorMapEncodeTiled or one of its kin. Enumerators are the driver's numbers.
struct TensorMapCall {
    enum class Form : std::uint8_t { tiled, im2col, im2col_wide, new_address };
    static constexpr std::uint32_t most_dimensions = 5;
    using Numbers = std::array<std::uint64_t, most_dimensions>;

    Form form{};
    std::uint64_t map = 0;  // Its address.
    std::uint32_t type = 0;
    std::uint32_t rank = 0;
    std::uint64_t address = 0;
    Numbers sizes{};
    Numbers strides{};
    Numbers box{};
    Numbers element_strides{};
    std::array<int, most_dimensions - 2> lower_corner{};  // These four are in place of the box, for im2col.
    std::array<int, most_dimensions - 2> upper_corner{};
    std::uint32_t channels = 0;
    std::uint32_t pixels = 0;
    std::uint32_t interleave = 0;
    std::uint32_t swizzle = 0;
    std::uint32_t promotion = 0;
    std::uint32_t fill = 0;
    std::string_view null_array;  // The name of the first that is null.
};

}  // namespace launchcheck
