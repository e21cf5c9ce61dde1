#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <limits>
#include <optional>

namespace launchcheck {

enum class Axis : std::uint8_t { x, y, z };
inline constexpr std::array axes{Axis::x, Axis::y, Axis::z};

constexpr char letter(Axis axis) { return static_cast<char>('x' + static_cast<int>(axis)); }

// What a product becomes when it needs more than 64 bits, as that of three dimensions can.
inline constexpr std::uint64_t uncountable = std::numeric_limits<std::uint64_t>::max();

constexpr std::uint64_t saturating_product(std::uint64_t a, std::uint64_t b) {
    std::uint64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? uncountable : product;
}

constexpr std::uint64_t divide_up(std::uint64_t value, std::uint64_t unit) { return (value + unit - 1) / unit; }
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) { return divide_up(value, unit) * unit; }

// The nearest value that a dimension can hold.
constexpr std::uint32_t to_dimension(std::uint64_t value) {
    constexpr std::uint32_t largest = std::numeric_limits<std::uint32_t>::max();
    return value > largest ? largest : static_cast<std::uint32_t>(value);
}

struct Dim3 {
    std::uint32_t x = 1;
    std::uint32_t y = 1;
    std::uint32_t z = 1;

    constexpr std::uint32_t& operator[](Axis axis) { return axis == Axis::x ? x : axis == Axis::y ? y : z; }
    constexpr std::uint32_t operator[](Axis axis) const { return axis == Axis::x ? x : axis == Axis::y ? y : z; }

    constexpr std::uint64_t volume() const { return saturating_product(std::uint64_t{x} * y, z); }
    constexpr bool has_zero() const { return x == 0 || y == 0 || z == 0; }
    constexpr bool fits_in(const Dim3& limit) const { return x <= limit.x && y <= limit.y && z <= limit.z; }

    auto operator<=>(const Dim3&) const = default;
};

// What a launch attribute puts in the place of a kernel's opt-in. Only shared memory can be oversized: more than an
// opt-in could allow.
enum class LimitMode : std::uint8_t { by_opt_in, portable, non_portable, oversized };

// One launch, as the program asked for it.
struct Launch {
    Dim3 grid;
    Dim3 block;
    std::uint64_t shared = 0;  // Dynamic shared memory, in bytes.
    std::optional<Dim3> cluster;
    bool cooperative = false;
    bool graph_node = false;  // Added to a graph or captured into one. The driver judges those differently.
    LimitMode shared_mode = LimitMode::by_opt_in;
    LimitMode cluster_mode = LimitMode::by_opt_in;

    // The runtime takes a size_t, and hands the driver its low 32 bits.
    constexpr std::uint32_t granted_shared() const { return static_cast<std::uint32_t>(shared); }

    // To the driver, a cluster of all zeros means that there is none.
    constexpr void set_cluster(Dim3 size) {
        cluster = size;
        if (size == Dim3{0, 0, 0}) cluster.reset();
    }

    auto operator<=>(const Launch&) const = default;
};

}  // namespace launchcheck
