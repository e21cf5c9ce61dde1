// A kernel's PTX, and that of the functions that it calls, in a form that is quick to run.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "binary/ptx_words.h"
#include "model/kernel.h"
#include "model/site.h"

namespace launchcheck::ptx {

enum class Op : std::uint8_t {
    unknown,  // Its results are unknown. Floating point is among these.
    mov,
    cvt,
    add,
    sub,
    mul,
    mad,
    div,
    rem,
    min,
    max,
    abs,
    neg,
    bit_and,
    bit_or,
    bit_xor,
    bit_not,
    shl,
    shr,
    bfe,
    setp,
    selp,
    load,
    store,
    atomic,
    branch,
    call,
    ret,
    exit,
    barrier,
    stop,  // It goes where we cannot follow.
};

enum class Compare : std::uint8_t { eq, ne, lt, le, gt, ge };
enum class Space : std::uint8_t {
    generic,
    global,
    shared,
    own,
    other
};  // A thread's own: local memory and parameters.
enum class Half : std::uint8_t { low, high, wide };

// The first six are as in AxisUse.
enum class Special : std::uint8_t { tid = 0, ctaid = 3, ntid = 6, nctaid = 9, laneid = 12 };

struct Operand {
    enum class Kind : std::uint8_t { unknown, reg, number, special, variable, shared_array };

    Kind kind = Kind::unknown;
    bool negated = false;
    std::uint64_t value = 0;  // The number, or an index.
};

struct Instruction {
    Op op = Op::unknown;
    Op combine = Op::mov;  // How setp joins its third source.
    Compare compare{};
    Space space = Space::generic;
    Half half = Half::low;
    Type type;
    Type source_type;         // cvt's.
    bool has_effect = false;  // Other than through its results.
    std::optional<Operand> guard;
    std::vector<Operand> results;
    std::vector<Operand> sources;
    Operand address;
    std::int64_t offset = 0;
    std::uint32_t target = 0;       // An instruction, or a function.
    std::uint32_t vector_size = 0;  // A store's. Its sources may go on with a cache policy.
    std::uint32_t file = 0;
    std::uint32_t line = 0;
};

struct Function {
    std::vector<Instruction> code;
    std::uint32_t registers = 0;
    // Its parameters and local arrays. The first are its own results and then its own parameters.
    std::uint32_t variables = 0;
};

struct SharedArray {
    std::string name;
    std::optional<std::uint64_t> size;  // A dynamic one has none.
};

struct Program {
    std::vector<Function> functions;  // The kernel is the first.
    std::vector<Parameter> parameters;
    std::vector<SharedArray> shared;
    std::map<std::uint32_t, std::string> files;
    bool has_other_identity = false;  // As in AxisUse.

    std::optional<Frame> location_of(const Instruction& instruction) const {
        const auto file = files.find(instruction.file);
        return file == files.end() || instruction.line == 0 ? std::nullopt
                                                            : std::optional{Frame{file->second, instruction.line}};
    }
};

}  // namespace launchcheck::ptx
