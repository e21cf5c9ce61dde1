#include "dryrun/thread.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "model/device.h"

namespace launchcheck::ptx {
namespace {

class Thread {
public:
    Thread(const Scene& scene, ThreadId id) : scene_{scene}, run_{id} {
        auto& frame = enter(scene.program.functions.front());
        const auto& parameters = scene.program.parameters;
        for (std::uint32_t i = 0; i < parameters.size() && i < frame.variables.size(); ++i) {
            const bool unknown = i < scene.unknown_parameters.size() && scene.unknown_parameters[i];
            frame.variables[i] = {
                .known = !unknown, .region = {Region::Kind::kernel_parameters}, .bits = parameters[i].offset};
        }
    }

    ThreadRun run(std::size_t most_steps) && {
        while (!frames_.empty() && ++run_.steps < most_steps) {
            auto& frame = frames_.back();
            if (frame.next == frame.function->code.size()) {
                frames_.pop_back();
            } else if (!step(frame.function->code[frame.next++])) {
                return std::move(run_);
            }
        }
        run_.finished = frames_.empty();
        return std::move(run_);
    }

private:
    struct Frame {
        const Function* function;
        std::vector<Value> registers;
        std::vector<Value> variables;  // Their addresses.
        std::size_t next = 0;
    };
    struct Cell {
        std::uint32_t bytes;
        Value value;
    };

    // Each variable of each call has addresses of its own, far from the others'.
    Frame& enter(const Function& function) {
        run_.steps += (function.registers + function.variables) / 16;
        auto& frame = frames_.emplace_back(Frame{&function, std::vector<Value>(function.registers)});
        for (std::uint32_t i = 0; i < function.variables; ++i)
            frame.variables.push_back({.known = true, .region = {Region::Kind::own}, .bits = ++variables_made_ << 32});
        return frame;
    }

    Value special(std::uint64_t index) const {
        const auto& [block, thread] = run_.id;
        const auto size = scene_.launch.block;
        const bool is_lane = index == static_cast<int>(Special::laneid);
        const std::uint64_t bits =
            is_lane ? (thread.x + size.x * (thread.y + size.y * thread.z)) % warp_size
                    : std::array{thread, block, size, scene_.launch.grid}[index / 3][axes[index % 3]];
        return {true, is_lane || index < 3,           index >= 3 && index < 6, !is_lane, {},
                bits, static_cast<std::int64_t>(bits)};
    }

    Value read(const Operand& operand) const {
        Value value;
        switch (operand.kind) {
            case Operand::Kind::reg:
                value = frames_.back().registers[operand.value];
                break;
            case Operand::Kind::number:
                return Value::number(operand.value);
            case Operand::Kind::special:
                return special(operand.value);
            case Operand::Kind::variable:
                return frames_.back().variables[operand.value];
            case Operand::Kind::shared_array:
                return {
                    .known = true, .region = {Region::Kind::shared, to_dimension(operand.value)}, .bits = shared_base};
            case Operand::Kind::unknown:
                break;
        }
        if (operand.negated) value.bits ^= 1;
        return value;
    }

    Value source(const Instruction& instruction, std::size_t index) const {
        return index < instruction.sources.size() ? read(instruction.sources[index]) : Value::number(0);
    }

    void write(const Operand& operand, const Value& value) {
        if (operand.kind == Operand::Kind::reg) frames_.back().registers[operand.value] = value;
    }

    void forget_results(const Instruction& instruction) {
        for (const auto& result : instruction.results) write(result, {});
    }

    // False if the thread cannot be followed past it.
    bool step(const Instruction& instruction) {
        bool is_certain = true;
        if (instruction.guard) {
            const auto guard = read(*instruction.guard);
            if (!guard.known && instruction.op >= Op::branch) return false;
            if (guard.known) run_.decisions.push_back((guard.bits & 1) != 0);
            if (guard.known && (guard.bits & 1) == 0) return true;
            is_certain = guard.known;
        }
        switch (instruction.op) {
            case Op::load:
            case Op::store:
            case Op::atomic:
                access(instruction, is_certain);
                break;
            case Op::branch:
                frames_.back().next = instruction.target;
                break;
            case Op::call:
                return call(instruction);
            case Op::ret:
                frames_.pop_back();
                break;
            case Op::exit:
                frames_.clear();
                break;
            case Op::stop:
                return false;
            case Op::barrier:
                run_.barriers.push_back(&instruction);
                forget_results(instruction);
                break;
            case Op::unknown:
                if (instruction.has_effect) run_.may_store = true;
                forget_results(instruction);
                break;
            default:
                is_certain ? calculate(instruction) : forget_results(instruction);
        }
        return true;
    }

    bool call(const Instruction& instruction) {
        constexpr std::size_t deepest = 64;
        if (frames_.size() == deepest) return false;
        std::vector<Value> passed;
        for (const auto& operand : instruction.sources) {
            if (operand.kind != Operand::Kind::variable) return false;
            passed.push_back(read(operand));
        }
        auto& variables = enter(scene_.program.functions[instruction.target]).variables;
        std::copy_n(passed.begin(), std::min(passed.size(), variables.size()), variables.begin());
        return true;
    }

    void calculate(const Instruction& instruction) {
        const auto& results = instruction.results;
        const bool packs = instruction.op == Op::mov && instruction.sources.size() != 1;
        if (results.size() != 1 || packs || instruction.sources.empty()) return forget_results(instruction);
        const auto a = source(instruction, 0);
        const auto b = source(instruction, 1);
        const bool checks_bound = instruction.op == Op::setp && instruction.compare >= Compare::lt && a.known &&
                                  b.known && a.varies() != b.varies();
        if (const auto wrap = checks_bound ? wrap_in(a.varies() ? a : b, instruction.type, instruction) : Wrap{};
            wrap.at)
            run_.compared_wraps.push_back(wrap);
        write(results[0], compute(instruction, a, b, source(instruction, 2)));
    }

    Value argument(std::uint64_t offset, std::uint32_t bytes) const {
        if (bytes > 8 || offset > scene_.arguments.size() || bytes > scene_.arguments.size() - offset) return {};
        auto value = Value::number(0);
        std::memcpy(&value.bits, &scene_.arguments[offset], bytes);
        if (bytes == 8 && scene_.find_allocation(value.bits))
            value.region = {Region::Kind::buffer, to_dimension(offset)};
        return value;
    }

    Value load(const Value& address, std::uint64_t offset, Type type) const {
        const auto bytes = type.bits / 8U;
        Value value;
        if (address.known && address.region.kind == Region::Kind::kernel_parameters)
            value = argument(address.bits + offset, bytes);
        const auto cell = address.known && address.region.kind == Region::Kind::own ? cells_.find(address.bits + offset)
                                                                                    : cells_.end();
        if (cell != cells_.end() && cell->second.bytes == bytes) value = cell->second.value;
        value.bits = extended(value.bits, type);
        if (address.varies()) value.is_linear = false;
        return value;
    }

    void store(std::uint64_t address, std::uint32_t bytes, const Value& value) {
        for (auto cell = cells_.lower_bound(address - 15); cell != cells_.end() && cell->first < address + bytes;) {
            cell = cell->first + cell->second.bytes > address ? cells_.erase(cell) : std::next(cell);
        }
        if (value.known && bytes <= 8) cells_[address] = {bytes, value};
    }

    void access(const Instruction& instruction, bool is_certain) {
        const auto op = instruction.op;
        auto address = read(instruction.address);
        address.bits += instruction.offset;
        const auto bytes = instruction.type.bits / 8U;
        const auto count = op == Op::load ? instruction.results.size() : op == Op::store ? instruction.vector_size : 1;
        const auto kind = address.region.kind;
        const bool is_own = kind >= Region::Kind::own || instruction.space == Space::own;
        for (std::uint32_t i = 0; i < instruction.results.size(); ++i)
            write(instruction.results[i],
                  op == Op::load && is_certain ? load(address, i * bytes, instruction.type) : Value{});
        if (op != Op::load && address.known && kind == Region::Kind::own) {
            for (std::uint32_t i = 0; i < count; ++i)
                store(address.bits + i * bytes, bytes,
                      is_certain && op == Op::store ? source(instruction, i) : Value{});
        } else if (op != Op::load && (is_own || (instruction.space == Space::generic && !address.region))) {
            cells_.clear();  // It may be to any of them.
        }
        if (is_own || instruction.space == Space::other) return;
        const bool is_shared = kind == Region::Kind::shared;
        if (op != Op::load && !is_shared && instruction.space != Space::shared) run_.may_store = true;
        if (instruction.space != Space::generic && is_shared != (instruction.space == Space::shared))
            address.region = {};
        if (is_shared) address.bits &= 0xffffffff;
        if (is_certain)
            run_.accesses.push_back(
                {&instruction, address, to_dimension(count * bytes), op != Op::load, run_.decisions.size()});
    }

    const Scene& scene_;
    ThreadRun run_;
    std::vector<Frame> frames_;
    std::map<std::uint64_t, Cell> cells_;  // Of its own memory, those that are known.
    std::uint64_t variables_made_ = 0;
};

}  // namespace

ThreadRun run_thread(const Scene& scene, ThreadId id, std::size_t most_steps) {
    return Thread{scene, id}.run(most_steps);
}

}  // namespace launchcheck::ptx
