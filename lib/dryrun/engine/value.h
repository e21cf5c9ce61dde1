// What a register holds in each lane of a warp.

#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "model/device.h"
#include "ptx/program.h"

namespace launchcheck::ptx {

inline constexpr Lanes all_lanes = ~Lanes{0};

inline Lanes only(unsigned lane) { return Lanes{1} << lane; }
inline bool holds(Lanes lanes, unsigned lane) { return (lanes >> lane & 1) != 0; }
inline unsigned first_of(Lanes lanes) { return std::countr_zero(lanes); }
inline unsigned last_of(Lanes lanes) { return warp_size - 1 - std::countl_zero(lanes); }

template <class Visit>
void for_each_lane(Lanes lanes, const Visit& visit) {
    for (; lanes != 0; lanes &= lanes - 1) visit(first_of(lanes));
}

template <class Test>
Lanes lanes_where(Lanes lanes, const Test& test) {
    Lanes found = 0;
    for_each_lane(lanes, [&](unsigned lane) { found |= Lanes{test(lane)} << lane; });
    return found;
}

// What a value depends on.
namespace origin {
inline constexpr std::uint8_t thread = 1 << 0;
inline constexpr std::uint8_t block = 1 << 1;
inline constexpr std::uint8_t not_linear = 1 << 2;  // In those two.
inline constexpr std::uint8_t unknown_argument = 1 << 3;
inline constexpr std::uint8_t other_block = 1 << 4;  // An address that `mapa` gave.
inline constexpr std::uint8_t workspace = 1 << 5;    // An address in memory of CUDA's own.
inline constexpr std::uint8_t distance = 1 << 6;     // The difference of pointers into two buffers.
inline constexpr std::uint8_t any_index = thread | block | not_linear;

inline bool is_linear_in_block(std::uint8_t origins) { return (origins & (block | not_linear)) == block; }
}  // namespace origin

// A lane is in one of four states. If it is in none of the three sets, its bits are a fingerprint of the addresses and
// indices that its value came from, of which the low 16 count.
struct ValueState {
    Lanes known = 0;
    Lanes unknown = all_lanes;  // Nothing at all is known.
    Lanes tainted = 0;          // From a read that a rule follows. The bits are that taint's number.
    Lanes wrapped = 0;          // From an index that has wrapped at 32 bits.
    std::uint16_t wrap = 0;     // Which one.
    std::uint16_t area = 0;     // The memory that it points into, if it was derived from a pointer.
    std::uint8_t origins = 0;
    bool is_uniform = true;          // The first lane's bits stand for all.
    mutable bool is_spread = false;  // The first lane's bits were copied to the others, too.

    bool varies() const { return (origins & (origin::thread | origin::block)) != 0; }

    void forget(Lanes lanes) {
        known &= ~lanes;
        tainted &= ~lanes;
        wrapped &= ~lanes;
        unknown |= lanes;
    }
};

// Set in a taint's number once its value has been through arithmetic.
inline constexpr Bits taint_is_calculated = 1 << 15;

struct Value : ValueState {
    alignas(16) mutable std::array<Bits, warp_size> bits;

    Value() { bits[0] = 0; }
    explicit Value(Bits number) { set(number); }

    Bits at(unsigned lane) const { return bits[is_uniform ? 0 : lane]; }

    const Bits* spread() const {
        if (is_uniform && !is_spread) bits.fill(Bits{bits[0]});
        is_spread = true;
        return bits.data();
    }

    // So that its lanes can be changed one by one.
    void separate() {
        spread();
        is_uniform = false;
    }

    void reset() { state() = {}; }
    void set(Bits number) {
        state() = {.known = all_lanes, .unknown = 0};
        bits[0] = number;
    }
    void assign(const Value& other) {
        state() = other;
        is_spread = false;
        if (other.is_uniform) {
            bits[0] = other.bits[0];
        } else {
            bits = other.bits;
        }
    }

    // Takes these lanes from another.
    void blend(const Value& other, Lanes lanes);

    // Makes it uniform if these lanes are known and agree in the bits of `mask`. The others then mean nothing.
    void unify(Lanes lanes, Bits mask = ~Bits{0});

    // Of a predicate. It means something only in the known lanes.
    Lanes truth() const;

    ValueState& state() { return *this; }
};

// Visits each number that the value has in these lanes, with the lanes that have it.
template <class Visit>
void for_each_distinct(const Value& value, Lanes lanes, const Visit& visit) {
    while (lanes != 0) {
        const auto bits = value.at(first_of(lanes));
        const auto same =
            value.is_uniform ? lanes : lanes_where(lanes, [&](unsigned lane) { return value.bits[lane] == bits; });
        lanes &= ~same;
        visit(bits, same);
    }
}

// Of what a load finds at an address.
inline Bits fingerprint_at(Bits address) { return address * 0x9e3779b97f4a7c15 >> 48; }

}  // namespace launchcheck::ptx
