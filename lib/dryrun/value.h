#pragma once

#include <cstdint>

#include "dryrun/program.h"

namespace launchcheck::ptx {

// The memory that a pointer was derived from.
struct Region {
    enum class Kind : std::uint8_t { none, buffer, shared, own, kernel_parameters };

    Kind kind = Kind::none;
    std::uint32_t index = 0;  // Where among the arguments the buffer's pointer lies, or which shared array.

    explicit operator bool() const { return kind != Kind::none; }
    bool operator==(const Region&) const = default;
};

// An index that has wrapped at 32 bits.
struct Wrap {
    std::int64_t meant = 0;
    std::int64_t seen = 0;
    const Instruction* at = nullptr;  // Null if there is none.
};

struct Value {
    bool known = false;
    bool by_thread = false;  // Whether it depends on threadIdx, and on blockIdx.
    bool by_block = false;
    bool is_linear = true;  // In those.
    Region region;
    std::uint64_t bits = 0;
    std::int64_t exact = 0;  // For one that is linear in them: what it would be with no limit on its width.
    Wrap wrap;

    static Value number(std::uint64_t bits) { return {.known = true, .bits = bits}; }
    bool varies() const { return by_thread || by_block; }
};

// Its low bits, as a 64-bit number of the same sign.
inline std::uint64_t extended(std::uint64_t bits, Type type) {
    if (type.bits >= 64) return bits;
    const auto shift = 64 - type.bits;
    return type.is_signed ? static_cast<std::uint64_t>(static_cast<std::int64_t>(bits << shift) >> shift)
                          : bits << shift >> shift;
}

// The result of an instruction from mov to selp. A source that it does not have is the number 0.
Value compute(const Instruction& instruction, const Value& a, const Value& b, const Value& c);

// The wrap that shows when a value is taken for a number of this type.
Wrap wrap_in(const Value& value, Type type, const Instruction& instruction);

}  // namespace launchcheck::ptx
