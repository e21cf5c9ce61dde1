// A kernel's PTX, and that of the functions that it calls, in a form that is quick to run.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "code/instruction.h"
#include "model/kernel.h"
#include "model/site.h"

namespace launchcheck::ptx {

struct Variable {
    Space space{};
    std::string name;
    std::optional<std::uint64_t> size;  // Dynamic shared memory has none, and all of its arrays are one variable.
    std::uint64_t alignment = 1;
    std::string symbol;
};

struct Constant {
    std::optional<Bits> number;  // With a variable, the offset in it.
    std::uint32_t variable = nowhere;
    bool is_workspace = false;  // It tells where CUDA keeps the state of a grid's or a tile's barrier.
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
};

// A function's blocks stand so that each loop is one run of them, and only a loop's next round jumps back.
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
    std::uint32_t header = 0;  // Its basic blocks.
    std::uint32_t end = 0;
    std::uint32_t parent = nowhere;
    std::uint32_t join = nowhere;

    bool is_endless = false;  // It has no way out, not even in a function that it calls.
    bool can_skip = false;
    bool has_barrier = false;
    bool writes_shared = false;
    bool writes_local = false;
    // The registers that one round leaves to the next: those that addresses or branches depend on, and the rest.
    std::vector<std::uint32_t> counters;
    std::vector<std::uint32_t> accumulators;
    // In order, the instructions other than sums that the counters or the loop's end depend on.
    std::vector<std::uint32_t> watched;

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
    bool has_lanes_in_step = false;       // It is for a GPU before Volta.
    bool is_triton = false;
    bool signals_by_bytes = false;  // Its threads may complete an mbarrier's bytes in a way that is not modelled.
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
    std::uint32_t index_of(const Instruction& instruction) const {
        return static_cast<std::uint32_t>(&instruction - code.data());
    }

    std::optional<Frame> location_of(std::uint32_t instruction) const { return frame_at(code[instruction].location); }
    std::optional<Frame> frame_at(std::uint32_t index) const {
        const auto& location = locations[index];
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
