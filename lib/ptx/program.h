// A kernel's PTX, and that of the functions that it calls, in a form that is quick to run.

#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/arguments.h"
#include "model/finding.h"
#include "model/kernel.h"
#include "ptx/tokens.h"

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
    tensor_copy,
    commit_bulk_copies,
    await_bulk_copies,
    signalling_store,
    ask_for_block,
    no_other_block,
    replace_map_field,
    publish_map,
    matrix_product,
    product_fence,
    commit_products,
    await_products,
    arrive_after_products,
    allocate_columns,  // Of tensor memory. It stores their address.
    proxy_fence,
    await_predecessor,
    unmodelled,
    fence,
    mbarrier_init,
    mbarrier_arrive,
    mbarrier_expect,
    mbarrier_complete,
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
    transposed,
    columns,    // im2col.
    four_rows,  // A gather or a scatter.
    warpgroup,
    thread,
    bound
};

enum class MapField : std::uint8_t {
    other,
    address,
    rank,
    type,
    interleave,
    swizzle,
    box,
    size,
    stride,
    element_stride
};

// How a result follows from its sources, which tells what it does as they grow.
enum class Algebra : std::uint8_t {
    other,
    sum,
    difference,
    product,
    high_product,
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
inline constexpr unsigned effect = 1 << 1;      // The instruction matters even if its results do not.
inline constexpr unsigned ends_block = 1 << 2;  // Lanes may jump or wait there.
inline constexpr unsigned writes = 1 << 3;      // To memory.
inline constexpr unsigned identity = 1 << 4;    // Threads can tell themselves apart by it, with no index.
inline constexpr unsigned joins_lanes = 1 << 5;
inline constexpr unsigned joins_warps = 1 << 6;
inline constexpr unsigned moves_bits = 1 << 7;  // So a part of a source may have no bearing on the result.
inline constexpr unsigned wide = 1 << 8;
inline constexpr unsigned access = 1 << 9;  // A load, store, atomic or copy. Its first two sources are an address.
inline constexpr unsigned async = 1 << 10;  // It starts work that goes on after it.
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

inline constexpr std::size_t product_descriptors = 3;  // The first sources of a matrix product.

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
    std::uint16_t rows = 0;      // Of a matrix. For a tensor copy, its axes.
    std::uint16_t bytes = 0;     // Of an access, or of a matrix's row.
    std::uint16_t needed = 0;    // How many of an access's first bytes must lie in its buffer.
    std::uint8_t elements = 1;   // Of a vector. For a matrix, the bits of one.
    std::uint8_t salt = 0;       // Tells its results from those of other rows.
    Op op = Op::nothing;
    Space space = Space::generic;
    Space source_space = Space::generic;  // A copy's.
    NumberKind number{};                  // What the kernel takes the elements of a load or a store for.
    bool is_atomic_or_volatile = false;   // Atomic, volatile or the like, so that threads may signal through it.
    bool is_volatile = false;             // Of those, a load or a store that is only volatile.
    bool is_uncached = false;             // Of those, a load or a store that only passes the first cache.
    bool is_tally = false;                // An atomic sum of integers in a kernel that may read it back to steer.
    bool reaches_cluster = false;         // Its shared address may be in another block.
    bool is_reduction = false;            // These five are for asynchronous work.
    bool is_multicast = false;
    bool is_for_pair = false;  // Of blocks.
    bool has_shared_a = false;
    MapField map_field{};
    bool is_used = false;     // Something depends on its results.
    bool is_data = false;     // No address, branch or mask can depend on what it gives or stores.
    bool is_watched = false;  // By a loop.
    bool reads_own_result = false;

    bool has(unsigned traits) const { return (row->traits & traits) != 0; }
    // Where an access's address stands among its sources. A copy has that in shared memory first, and its sizes last.
    std::size_t base_source() const {
        return op == Op::copy || (op == Op::tensor_copy && space == Space::shared) ? 2 : 0;
    }
    bool signals_bytes() const { return (op == Op::tensor_copy || op == Op::bulk_copy) && space == Space::shared; }
    // Whether we follow the values that it moves between memory and registers.
    bool loads_values() const { return op == Op::load || (moves_plain_rows() && !has(trait::writes)); }
    bool stores_values() const { return op == Op::store || (moves_plain_rows() && has(trait::writes)); }
    bool moves_plain_rows() const { return op == Op::matrix_rows && row->mode != Mode::transposed; }
    bool gives_steering_data() const { return (op == Op::load || op == Op::copy) && !is_data; }
};

struct Variable {
    Space space{};
    std::string name;
    std::optional<std::uint64_t> size;  // Dynamic shared memory has none, and all of its arrays are one variable.
    std::uint64_t alignment = 1;
    std::string symbol;

    // The tables of CUDA's mathematical functions are right, and are indexed by floats that no dry run calculates.
    bool is_mathematical_table() const { return name.starts_with("__cudart_"); }
};

struct Constant {
    std::optional<Bits> number;  // With a variable, the offset in it.
    std::uint32_t variable = nowhere;
    bool is_clock = false;
    bool is_workspace = false;  // Where CUDA keeps the state of a grid's or a tile's barrier.
};

// A register that the GPU fills.
struct Special {
    enum class Kind : std::uint8_t {
        thread,
        block,
        block_size,
        grid_size,
        cluster,
        clusters,
        block_in_cluster,
        cluster_size,
        lane,
        lanes_equal,
        lanes_below,
        lanes_up_to,
        lanes_above,
        lanes_from,
        rank,
        ranks,
        dynamic_shared,
    };

    Kind kind{};
    Axis axis{};
    Operand operand;
};

struct Location {
    std::uint32_t file = 0;
    std::uint32_t line = 0;
    bool is_users = false;  // Rather than in a library's header.
    // The user's call from which this code was inlined. The line is 0 if there is none.
    std::uint32_t callers_file = 0;
    std::uint32_t callers_line = 0;

    bool operator==(const Location&) const = default;
};

// A function's blocks stand so that each loop is one run of them, and only a loop's next iteration jumps back.
struct BasicBlock {
    std::uint32_t first = 0;  // Its instructions: one or more. Only the last can jump or wait.
    std::uint32_t end = 0;
    std::uint32_t next = nowhere;
    std::uint32_t taken = nowhere;  // If the guard of its branch holds.
    std::uint32_t join = nowhere;   // The first block that all ways from it come to, but for those that trap.
    std::uint32_t loop = nowhere;   // The innermost.
    bool is_doomed = false;         // All ways from it trap.
};

struct Loop {
    // What the counters, the barriers and the end depend on, and what only the accesses depend on.
    enum Part : std::uint8_t { course, addresses };

    std::uint32_t header = 0;  // Its basic blocks.
    std::uint32_t end = 0;
    std::uint32_t parent = nowhere;
    std::uint32_t join = nowhere;

    bool is_endless = false;  // No way out, not even in a function that it calls.
    bool can_skip = false;
    bool has_barrier = false;
    bool writes_shared = false;
    bool writes_local = false;
    bool joins_lanes = false;
    bool handles_copies = false;     // Commits or awaits cp.async.
    bool accesses_in_calls = false;  // So the growth of those addresses is not watched.
    // The registers that one iteration leaves to the next: those that addresses or branches depend on, and the rest.
    std::vector<std::uint32_t> counters;
    std::vector<std::uint32_t> accumulators;
    // For each part, its instructions other than sums, in order.
    std::array<std::vector<std::uint32_t>, 2> watched;

    bool holds(std::uint32_t block) const { return block >= header && block < end; }
};

struct Function {
    std::uint32_t first = 0;  // Its instructions.
    std::uint32_t end = 0;
    std::uint32_t entry = 0;          // A basic block.
    std::vector<Operand> parameters;  // Registers for the addresses of its results, and then of its arguments.
};

struct Program {
    std::vector<Function> functions;  // The kernel is the first.
    std::vector<Instruction> code;
    std::vector<Operand> operands;
    std::vector<BasicBlock> blocks;
    std::vector<Loop> loops;
    std::uint32_t registers = 0;
    std::vector<Special> specials;
    std::vector<Constant> constants;
    std::vector<Variable> variables;  // The kernel's parameters are the first.
    std::vector<Parameter> parameters;
    std::map<std::uint32_t, NumberType> numbers_read;  // From its parameters, by their offset. Each is used.
    std::vector<std::string> names;  // Of unseen functions, and of instructions that are not modelled.
    std::vector<Location> locations;
    std::map<std::uint32_t, std::string> files;
    std::optional<Frame> beginning;       // The kernel's first line.
    std::optional<std::time_t> built_at;  // The time of the file that holds the code.
    bool has_lanes_in_step = false;       // The code is for a GPU before Volta.
    bool is_triton = false;               // Or Pallas, whose compiler also shares out the elements among the threads.
    bool is_pallas = false;
    bool has_async_work = false;
    bool has_matrix_descriptors = false;
    bool times_its_waits = false;       // A loop that waits on an mbarrier reads a clock.
    std::uint32_t map_stride_unit = 1;  // In bytes, for tensormap.replace.
    AxisUse axis_use;
    std::uint32_t grid_size_read = 0;  // A bit for each axis.

    std::span<const Operand> results_of(const Instruction& instruction) const {
        return {operands.data() + instruction.first_operand, instruction.results};
    }
    std::span<const Operand> sources_of(const Instruction& instruction) const {
        return {operands.data() + instruction.first_operand + instruction.results, instruction.sources};
    }
    std::span<const Instruction> code_of(const BasicBlock& block) const {
        return {code.data() + block.first, block.end - block.first};
    }
    std::span<const Instruction> code_of(const Loop& loop) const {
        return {code.data() + blocks[loop.header].first, code.data() + blocks[loop.end - 1].end};
    }
    std::uint32_t index_of(const Instruction& instruction) const {
        return static_cast<std::uint32_t>(&instruction - code.data());
    }

    std::optional<Frame> location_of(std::uint32_t instruction) const { return frame_at(code[instruction].location); }
    std::optional<Frame> frame_at(std::uint32_t index) const { return frame_of(locations[index]); }
    std::optional<Frame> caller_of(std::uint32_t instruction) const {
        const auto& location = locations[code[instruction].location];
        return frame_of({location.callers_file, location.callers_line});
    }
    std::optional<Frame> frame_of(const Location& location) const {
        const auto file = files.find(location.file);
        if (file == files.end() || location.line == 0) return std::nullopt;
        return Frame{.file = file->second, .line = location.line, .built_at = built_at};
    }
};

// Nothing, unless it is a plain constant.
inline std::optional<std::int64_t> number_of(const Program& program, Operand operand) {
    if (operand.kind != Operand::Kind::constant) return std::nullopt;
    const auto& constant = program.constants[operand.index];
    if (constant.variable != nowhere || !constant.number) return std::nullopt;
    return static_cast<std::int64_t>(*constant.number);
}

}  // namespace launchcheck::ptx
