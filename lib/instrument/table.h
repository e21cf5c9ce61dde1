// What an instrumented kernel and the host tell each other: the table that is the instrumented kernel's last argument,
// and the records that it writes.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace launchcheck::ptx {

// The table's first words. The address of each of the module's variables follows, and then the Bounds of each range.
struct TableHead {
    std::uint64_t records = 0;  // The address of the instrumented kernel's Records.
    std::uint64_t flag = 0;     // That of a 32-bit word, which the instrumented kernel sets after it has written one.
    std::uint64_t serial = 0;   // It grows with each launch of the instrumented kernel, from 1.
    std::uint64_t caller = 0;   // The host's own, which comes back in a record.
};

// A buffer's size in the upper 48 bits, then the number of its origin, and last a bit for a tensor.
struct BufferNote {
    static constexpr unsigned size_shift = 16;
    static constexpr std::uint32_t no_origin = 0x7fff;

    static BufferNote of(std::uint64_t size, std::uint32_t origin, bool is_tensor = false) {
        return {size << size_shift | origin << 1 | (is_tensor ? 1 : 0)};
    }

    std::uint64_t size() const { return bits >> size_shift; }
    std::uint32_t origin() const { return bits >> 1 & no_origin; }
    bool is_tensor() const { return (bits & 1) != 0; }
    bool has_buffer() const { return origin() != no_origin; }

    std::uint64_t bits = ~std::uint64_t{0};
};

// An access is good if its address minus `base` is less than `count`. By default, every access is.
struct Bounds {
    std::uint64_t base = 0;
    std::uint64_t count = ~std::uint64_t{0};
    BufferNote note;
};

// How a thread keeps its bad access in one register: a bit for a write, its check, and its instruction plus 1.
inline constexpr std::uint32_t write_bit = 1U << 31;
inline constexpr unsigned check_shift = 18;
inline constexpr unsigned check_bits = 13;

// PyTorch and CuPy iteration each tensor up to this.
inline constexpr std::uint64_t padded_to = 512;

struct AccessRecord {
    // An index, and the extent in which it counts.
    struct Place {
        std::uint32_t index = 0;
        std::uint32_t extent = 0;
    };

    std::uint64_t serial = 0;
    std::uint64_t caller = 0;
    std::int64_t offset = 0;
    BufferNote note{0};
    std::uint32_t access = 0;
    std::uint32_t dynamic_shared = 0;
    std::array<Place, 3> block;
    std::array<Place, 3> thread;
    std::uint64_t sum = 0;  // Of the words before it. The host may read while the GPU writes.
};

// Of the bad accesses of a launch, each kind keeps the one that is nearest to its buffer.
enum class CheckedKind : std::uint8_t { read_in_padding, other_read, write };
inline constexpr std::size_t access_kinds = 3;

// By a launch's serial modulo their number, and then by kind.
inline constexpr std::size_t record_slots = 32;
using Records = std::array<std::array<AccessRecord, access_kinds>, record_slots>;

}  // namespace launchcheck::ptx
