#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string_view>

#include "binary/ptx_words.h"
#include "model/given.h"

namespace launchcheck::ptx {

using Bits = std::uint64_t;
using Lanes = std::uint32_t;  // A bit for each lane of a warp.

// No instruction, basic block or loop.
inline constexpr std::uint32_t nowhere = std::numeric_limits<std::uint32_t>::max();

// What the dry run does for an instruction. An address is two sources: its base and its offset.
enum class Op : std::uint8_t {
    nothing,
    calculate,
    move,
    select,
    unknown_results,
    is_in_space,
    map_to_rank,
    active_mask,
    load,
    store,
    atomic,
    matrix_rows,  // Each lane gives the address of one row.
    matrix_tile,  // The warp gives one address and a stride.
    copy,
    commit_copies,
    await_copies,
    bulk_copy,
    unmodelled,
    fence,
    mbarrier_init,
    mbarrier_arrive,
    mbarrier_expect,
    mbarrier_copies,
    mbarrier_wait,
    exchange,  // Among the lanes that its last source names.
    barrier,
    cluster_arrive,
    cluster_wait,
    branch,
    call,
    unseen_call,
    ret,
    exit,
    trap,
};

// Tells apart the rows of one Op.
enum class Mode : std::uint8_t {
    none,
    up,
    down,
    butterfly,
    index,
    all,
    any,
    uniform,
    ballot,
    count,
    match,
    reduce,
    elect,
    arrive,
    drop,
    parity,
    replace,
    swap_if_equal,
    clipped,
    masked,
    bound
};

// How a result follows from its sources, which tells what it does as they grow.
enum class Algebra : std::uint8_t {
    other,
    sum,
    difference,
    product,
    shift,
    conversion,
    comparison,
    choice,
    bit_and,
    bit_or,
    bit_xor,
    quotient,
    right_shift
};

namespace trait {
inline constexpr unsigned no_result = 1 << 0;   // Its first operand is a source.
inline constexpr unsigned effect = 1 << 1;      // It matters even if its results do not.
inline constexpr unsigned ends_block = 1 << 2;  // Lanes may jump or wait there.
inline constexpr unsigned writes = 1 << 3;      // To memory.
inline constexpr unsigned identity = 1 << 4;    // Threads can tell themselves apart by it, with no index.
inline constexpr unsigned joins_lanes = 1 << 5;
inline constexpr unsigned joins_warps = 1 << 6;
inline constexpr unsigned moves_bits = 1 << 7;  // So a part of a source may have no bearing on the result.
inline constexpr unsigned wide = 1 << 8;
inline constexpr unsigned access = 1 << 9;  // A load, store, atomic or copy. Its first two sources are an address.
}  // namespace trait

// `passed` is where a caller puts a call's arguments. A kernel's own are `parameters`.
enum class Space : std::uint8_t { generic, global, shared, constant, local, passed, parameters };
enum class Combine : std::uint8_t { none, both, either, one };
enum class Rounding : std::uint8_t { none, nearest, whole_nearest, whole_to_zero, whole_down, whole_up };

// An instruction's types and modifiers. A register's bits above its width mean nothing, so a source is read through
// `mask` and `sign`.
struct Form {
    Type type;
    Type source;                     // The same, but for a conversion.
    std::uint8_t register_bits = 0;  // Of the first result.
    Combine combine{};
    Rounding rounding{};
    Bits mask = 0;
    Bits sign = 0;

    Bits read(Bits bits) const { return ((bits & mask) ^ sign) - sign; }
};

// Its low bits, as a 64-bit number of the same sign.
inline Bits extended(Bits bits, Type type) {
    if (type.bits >= 64 || type.bits == 0) return bits;
    const auto sign = type.is_signed ? Bits{1} << (type.bits - 1) : 0;
    return ((bits & ((Bits{1} << type.bits) - 1)) ^ sign) - sign;
}

// Calculates all 32 lanes, or the first alone. Returns those whose result is not specified, or not known to us.
using Sources = std::array<const Bits*, 4>;
using Lanewise = Lanes (*)(const Form& form, Bits* result, const Sources& sources, bool is_uniform);

struct Row {
    std::string_view name;  // The first word of an opcode, and others that it must have.
    Op op = Op::nothing;
    unsigned traits = 0;
    Mode mode{};
    Algebra algebra{};
    Lanewise integers = nullptr;
    Lanewise floats = nullptr;
};

struct Operand {
    enum class Kind : std::uint8_t {
        none,
        constant,
        temporary,     // A register that lives within one basic block.
        written_once,  // By one instruction, which may run many times.
        rewritten,
    };

    std::uint32_t index = 0;  // Among the constants, or the registers.
    Kind kind = Kind::none;
    bool negated = false;
    std::uint8_t bits = 0;  // A register's width.

    bool is_register() const { return kind != Kind::none && kind != Kind::constant; }
    explicit operator bool() const { return kind != Kind::none; }
};

struct Instruction {
    const Row* row = nullptr;
    Lanewise lanewise = nullptr;  // Null if we do not calculate it.
    Form form;
    Operand guard;
    std::uint32_t first_operand = 0;  // In the program's list. Its results come first.
    std::uint16_t results = 0;
    std::uint16_t sources = 0;
    std::uint32_t target = 0;    // A branch's instruction until the code is laid out, a function, or a name.
    std::uint32_t location = 0;  // In the program's list.
    std::uint16_t rows = 0;      // Of a matrix.
    std::uint16_t bytes = 0;     // Of an access, or of a matrix's row.
    std::uint16_t needed = 0;    // Those of an access's first bytes that must lie in its buffer.
    std::uint8_t elements = 1;   // Of a vector. For a matrix, the bits of one.
    std::uint8_t salt = 0;       // Tells its results from those of other rows.
    Op op = Op::nothing;
    Space space = Space::generic;
    Space source_space = Space::generic;  // A copy's.
    NumberKind number{};                  // What the kernel takes the elements of a load or a store for.
    bool is_strong = false;               // Atomic, volatile or the like, so that threads may signal through it.
    bool reaches_cluster = false;         // Its shared address may be in another block.
    bool is_used = false;                 // Something depends on its results.
    bool is_data = false;                 // No address, branch or mask can depend on what it gives or stores.
    bool is_watched = false;              // By a loop.
    bool reads_own_result = false;

    bool has(unsigned traits) const { return (row->traits & traits) != 0; }
};

}  // namespace launchcheck::ptx
