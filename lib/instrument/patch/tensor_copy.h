// Which bytes a tensor copy reads. A tensor map is opaque, and this layout is what the driver encodes for sm_90.

#pragma once

#include "instrument/patch/access_check.h"

namespace launchcheck::patch {

inline constexpr std::uint32_t most_axes = 5;

struct TensorMap {
    std::uint64_t base;
    // Bit 0 is for im2col, 4 to 6 have the rank minus 1, 7 to 10 the element's type, and 11 and 12 the interleave.
    std::uint32_t form;
    std::array<std::uint32_t, most_axes - 1> strides;  // From axis 1 on, in units of 16 bytes.
    std::uint32_t stride_tops;                         // 4 more bits for each.
    std::array<std::uint32_t, most_axes> last_indices;
    std::array<std::uint8_t, 3> steps;  // All 0 unless the copy skips elements.
    std::array<std::uint8_t, most_axes> last_in_box;
};

struct CopiedBytes {
    std::uint64_t first = 0;  // 0 if there are none, or if the map is of a kind that we do not follow.
    std::uint64_t last = 0;
};

// The hardware clips the box to the map's sizes. Strides may wrap on purpose.
LAUNCHCHECK_ON_GPU CopiedBytes copied_bytes(const TensorMap& map, const std::array<std::int32_t, most_axes>& corner,
                                            std::uint32_t rank) {
    constexpr std::uint32_t not_plain = 0x1801;
    constexpr std::uint64_t sizes_by_type = 0x28442884421;  // In 4 bits each. A packed type has 0.
    const auto element = sizes_by_type >> 4 * (map.form >> 7 & 15) & 15;
    if ((map.form & not_plain) != 0 || (map.form >> 4 & 7) + 1 != rank || rank > most_axes || element == 0 ||
        (map.steps[0] | map.steps[1]) != 0)
        return {};
    CopiedBytes bytes{map.base, map.base + element - 1};
    for (std::uint32_t axis = 0; axis < rank; ++axis) {
        const std::int64_t first = corner[axis] < 0 ? 0 : corner[axis];
        const auto box_end = std::int64_t{corner[axis]} + map.last_in_box[axis];
        const std::int64_t last = box_end < map.last_indices[axis] ? box_end : map.last_indices[axis];
        if (last < first) return {};
        const auto stride =
            axis == 0 ? element
                      : (std::uint64_t{map.stride_tops >> 4 * (axis - 1) & 15} << 32 | map.strides[axis - 1]) * 16;
        bytes = {bytes.first + first * stride, bytes.last + last * stride};
    }
    return bytes;
}

}  // namespace launchcheck::patch
