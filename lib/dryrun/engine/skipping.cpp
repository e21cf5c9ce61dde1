#include "dryrun/engine/skipping.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "dryrun/engine/addressing.h"
#include "dryrun/engine/copies.h"
#include "dryrun/engine/machine.h"

namespace launchcheck::ptx {
namespace {

using Count = std::optional<std::uint64_t>;

constexpr std::uint64_t endless = std::uint64_t{1} << 62;

// A source in the second period, and what it gained since the first.
struct Trend {
    std::int64_t value = 0;
    std::int64_t gain = 0;

    Trend operator-(const Trend& other) const { return {value - other.value, gain - other.gain}; }
};

// For how many periods it stays on its side of 0.
Count keeps_sign(Trend trend) {
    const auto before = trend.value - trend.gain;
    if (trend.gain == 0) return endless;
    if (trend.value == 0 || before == 0 || (trend.value < 0) != (before < 0)) return std::nullopt;
    return (trend.value < 0) == (trend.gain < 0) ? endless : (std::llabs(trend.value) - 1) / std::llabs(trend.gain);
}

Count least_of(Count a, Count b) { return a && b ? std::min(a, b) : std::nullopt; }

Count stays_in_type(Trend trend, const Form& form) {
    const auto largest = static_cast<std::int64_t>(std::min<Bits>(form.mask - form.sign, endless / 2));
    const auto least = form.source.is_signed ? -largest - 1 : 0;
    return least_of(keeps_sign(trend - Trend{least - 1}), keeps_sign(trend - Trend{largest + 1}));
}

// A mask changes only the low bits, and those stay as they are.
bool is_beyond_mask(Trend growing, Trend mask, const Form& form) {
    const auto bits = extended(mask.value, {form.source.bits, true});
    const auto low = std::bit_ceil((static_cast<std::int64_t>(bits) < 0 ? ~bits : bits) + 1);
    return mask.gain == 0 && (growing.gain & (low - 1)) == 0;
}

Count stays_linear(const Instruction& instruction, Trend a, Trend b) {
    const auto& form = instruction.form;
    const auto in_type = least_of(stays_in_type(a, form), stays_in_type(b, form));
    const auto divides = [&](std::int64_t divisor) {
        return b.gain == 0 && divisor > 0 && a.gain % divisor == 0 ? least_of(in_type, keeps_sign(a - Trend{-1}))
                                                                   : std::nullopt;
    };
    switch (instruction.row->algebra) {
        case Algebra::product:
            return a.gain == 0 || b.gain == 0 ? in_type : std::nullopt;
        case Algebra::shift:
            return b.gain == 0 ? in_type : std::nullopt;
        case Algebra::conversion:
            return form.register_bits > form.type.bits ? std::nullopt : in_type;
        case Algebra::comparison:
        case Algebra::choice:
            return least_of(in_type, keeps_sign(a - b));
        case Algebra::bit_and:
        case Algebra::bit_or:
        case Algebra::bit_xor:
            return is_beyond_mask(a, b, form) || is_beyond_mask(b, a, form) ? in_type : std::nullopt;
        case Algebra::quotient:
            return divides(b.value);
        case Algebra::right_shift:
            return divides(b.value >= 0 && b.value < 62 ? std::int64_t{1} << b.value : 0);
        default:
            return std::nullopt;
    }
}

// A lane in which a source is unknown has an unknown result, which no later iteration can depend on.
Count periods_for(const Instruction& instruction, Lanes lanes, std::span<const Value> before,
                  std::span<const Value> after) {
    for (std::size_t i = 0; i < before.size(); ++i) {
        if (((before[i].known ^ after[i].known) & lanes) != 0) return std::nullopt;
        if (instruction.op != Op::exchange) lanes &= after[i].known;
    }
    const bool is_calculated = instruction.op == Op::calculate;
    if (is_calculated && !instruction.lanewise) return endless;
    const bool is_uniform =
        std::ranges::all_of(before, &Value::is_uniform) && std::ranges::all_of(after, &Value::is_uniform);
    Count count = endless;
    for_each_lane(is_uniform ? lanes & -lanes : lanes, [&](unsigned lane) {
        const auto has_changed = [&](std::size_t i) {
            return holds(after[i].known, lane) && before[i].at(lane) != after[i].at(lane);
        };
        bool is_still = true;
        for (std::size_t i = 0; i < before.size(); ++i) is_still = is_still && !has_changed(i);
        if (is_still || !count) return;
        const auto trend = [&](std::size_t i) -> std::optional<Trend> {
            if (i >= before.size()) return Trend{};
            const auto [first, second] =
                std::pair{instruction.form.read(before[i].at(lane)), instruction.form.read(after[i].at(lane))};
            const auto is_moderate = [](Bits bits) { return bits + endless / 4 < endless / 2; };
            if (!is_moderate(first) || !is_moderate(second)) return std::nullopt;
            return Trend{static_cast<std::int64_t>(second), static_cast<std::int64_t>(second - first)};
        };
        const auto [a, b] = std::pair{trend(0), trend(1)};
        const bool is_integer = is_calculated && !instruction.form.type.is_float && !instruction.form.source.is_float;
        count = least_of(count, is_integer && a && b ? stays_linear(instruction, *a, *b) : std::nullopt);
    });
    return count;
}

bool grows_alike(const Value& first, const Value& second, const Value& third, Lanes lanes) {
    if ((((first.known ^ third.known) | (second.known ^ third.known)) & lanes) != 0 || first.area != third.area)
        return false;
    return lanes_where(lanes & third.known, [&](unsigned lane) {
               return third.at(lane) - second.at(lane) != second.at(lane) - first.at(lane);
           }) == 0;
}

// The history holds two periods of as many iterations. If each counter has grown alike in both, and each watched
// instruction is bound to keep to that, returns for how many more periods no comparison changes its result and nothing
// overflows.
std::optional<std::uint64_t> steady_periods(const Program& program, const Loop& loop, const LoopHistory& history) {
    const auto& [first, second, third] = std::tie(
        history.iterations.front(), history.iterations[history.iterations.size() / 2], history.iterations.back());
    const auto& values = history.values;
    for (std::size_t i = 0; i < loop.counters.size(); ++i) {
        if (!grows_alike(values[first.first_counter + i], values[second.first_counter + i],
                         values[third.first_counter + i], third.lanes))
            return std::nullopt;
    }
    const auto length = second.first_record - first.first_record;
    Count count = third.first_record - second.first_record == length ? Count{endless} : std::nullopt;
    for (std::size_t i = 0; i < length && count; ++i) {
        const auto& before = history.records[first.first_record + i];
        const auto& after = history.records[second.first_record + i];
        if (before.instruction != after.instruction || before.lanes != after.lanes) return std::nullopt;
        const auto& instruction = program.code[after.instruction];
        const auto sources_of = [&](const auto& record) {
            return std::span{values}.subspan(record.first_source, instruction.sources);
        };
        count = least_of(count, periods_for(instruction, after.lanes, sources_of(before), sources_of(after)));
    }
    return count == endless ? std::nullopt : count;
}

constexpr std::uint64_t steps_before_watching = 256;
constexpr std::size_t longest_period = 8;
constexpr std::size_t most_values = 4096;

void watch_again(LoopHistory& history, std::uint64_t iteration) {
    history.first_watched = iteration;
    history.iterations.clear();
    history.records.clear();
    history.values.clear();
}

// All warps that have given up begin again in the same iteration.
void give_up(LoopHistory& history) { watch_again(history, 2 * std::bit_ceil(history.iteration)); }

void skip(Machine& machine, Warp& warp, const WarpSplit& split, const Loop& loop, const LoopHistory& history,
          std::uint64_t periods) {
    const auto& before = history.iterations[history.iterations.size() / 2];
    const auto lanes = before.lanes;
    for (std::size_t i = 0; i < loop.counters.size(); ++i) {
        auto& counter = warp.registers[loop.counters[i]];
        const auto& old = history.values[before.first_counter + i];
        Value moved;
        moved.assign(counter);
        moved.separate();
        moved.forget(~counter.known);
        moved.wrapped = 0;
        for_each_lane(lanes & moved.known,
                      [&](unsigned lane) { moved.bits[lane] += periods * (counter.at(lane) - old.at(lane)); });
        moved.unify(lanes);
        if (lanes == warp.alive) counter.forget(all_lanes);
        counter.blend(moved, lanes);
    }
    const ExecutionContext context{machine, warp, split,
                                   machine.program.code[machine.program.blocks[loop.header].first]};
    for (const auto reg : loop.accumulators) {
        context.use(warp.registers[reg], Use::Kind::lost);
        warp.registers[reg].forget(lanes);
    }
    if (loop.writes_local) warp.memory.forget(lanes);
    if (loop.writes_shared) forget_shared(machine, *warp.block);
    warp.accesses += periods * (warp.accesses - before.accesses);
    finish_copies(machine, warp, lanes);
    machine.order.join_warp(warp.group_index);
    machine.steps += 4 * loop.counters.size();
}

// The period before the change is run too, since a loop may test its counter before its body.
bool conclude(Machine& machine, Warp& warp, const WarpSplit& split, std::optional<std::uint64_t> periods) {
    constexpr std::uint64_t fewest_periods = 3;
    const auto index = machine.program.blocks[split.block].loop;
    auto& history = warp.loops[index];
    const auto period = history.iterations.size() / 2;
    if (!periods) {
        if (period == longest_period) give_up(history);
        return false;
    }
    const bool skips = *periods >= fewest_periods;
    if (skips) skip(machine, warp, split, machine.program.loops[index], history, *periods - 1);
    watch_again(history, history.iteration + (skips ? 2 : *periods + 1) * period + 1);
    return skips;
}

std::optional<std::uint64_t> periods_of(Machine& machine, const Warp& warp, const WarpSplit& split) {
    const auto index = machine.program.blocks[split.block].loop;
    machine.steps += 2 * warp.loops[index].records.size();
    return steady_periods(machine.program, machine.program.loops[index], warp.loops[index]);
}

// Memory that the loop may change holds more than its counters tell.
bool may_read_changed_memory(const ExecutionContext& context, const Loop& loop) {
    const auto& instruction = context.instruction;
    if (instruction.op != Op::load) return false;
    const auto& area = context.machine.areas[context.source(0).area];
    const auto space =
        instruction.space == Space::generic || area.space == Space::parameters ? area.space : instruction.space;
    if (space == Space::shared) return loop.writes_shared;
    return space == Space::local ? loop.writes_local : space == Space::passed || space == Space::generic;
}

}  // namespace

void enter_loop(const Machine& machine, Warp& warp, std::uint32_t loop) {
    const auto& program = machine.program;
    const auto size =
        program.blocks[program.loops[loop].end - 1].end - program.blocks[program.loops[loop].header].first;
    warp.loops[loop].iteration = 0;
    watch_again(warp.loops[loop], steps_before_watching / (size + 1) + 1);
}

bool begin_iteration(Machine& machine, Warp& warp, const WarpSplit& split) {
    const auto index = machine.program.blocks[split.block].loop;
    const auto& loop = machine.program.loops[index];
    auto& history = warp.loops[index];
    if (++history.iteration < history.first_watched || !loop.can_skip) return true;
    if (!history.iterations.empty() && history.iterations.back().lanes != split.lanes)
        watch_again(history, history.iteration);
    history.iterations.push_back({split.lanes, warp.accesses, history.values.size(), history.records.size()});
    for (const auto reg : loop.counters) history.values.push_back(warp.registers[reg]);
    machine.steps += loop.counters.size();
    if (history.iterations.size() == 1 || history.iterations.size() % 2 == 0) return true;
    if (loop.has_barrier) return false;
    conclude(machine, warp, split, periods_of(machine, warp, split));
    return true;
}

bool unpark(Machine& machine, Block& block) {
    const auto leader = std::ranges::find_if(block.warps, [](const Warp& warp) { return !warp.parked.empty(); });
    if (leader == block.warps.end()) return false;
    const auto header = leader->parked[0].block;
    const auto loop = machine.program.blocks[header].loop;
    const bool are_together = std::ranges::all_of(block.warps, [&](const Warp& warp) {
        const auto& [own, leading] = std::tie(warp.loops[loop], leader->loops[loop]);
        return warp.alive == 0 || (warp.parked.size() == 1 && warp.parked[0].lanes == warp.alive &&
                                   warp.parked[0].block == header && own.iteration == leading.iteration &&
                                   own.iterations.size() == leading.iterations.size() && !own.iterations.empty());
    });
    auto periods = are_together ? std::optional{UINT64_MAX} : std::nullopt;
    for (const auto& warp : block.warps) {
        // An empty optional is the less.
        if (periods && warp.alive != 0) periods = std::min(periods, periods_of(machine, warp, warp.parked[0]));
    }
    VectorClock clock;
    for (auto& warp : block.warps) {
        for (auto& split : warp.parked) {
            if (!are_together) give_up(warp.loops[machine.program.blocks[split.block].loop]);
            if (are_together && conclude(machine, warp, split, periods)) machine.order.release(warp.group_index, clock);
            split.was_parked = true;
            warp.ready.push_back(std::move(split));
        }
        warp.parked.clear();
    }
    // The iterations that were skipped had barriers.
    for (const auto& warp : block.warps) machine.order.acquire(warp.group_index, clock);
    return true;
}

void record_for_loops(const ExecutionContext& context) {
    const auto& program = context.machine.program;
    const auto instruction = program.index_of(context.instruction);
    for (auto index = program.blocks[context.split.block].loop; index != nowhere; index = program.loops[index].parent) {
        auto& history = context.warp.loops[index];
        const auto& loop = program.loops[index];
        if (history.iterations.empty() || !std::ranges::binary_search(loop.watched, instruction)) continue;
        if (history.values.size() > most_values || may_read_changed_memory(context, loop)) {
            give_up(history);
            continue;
        }
        // Global memory gives nothing that is known.
        const auto space = context.instruction.space == Space::generic
                               ? context.machine.areas[context.source(0).area].space
                               : context.instruction.space;
        if (context.instruction.op == Op::load && (space == Space::global || space == Space::constant)) continue;
        history.records.push_back({instruction, context.lanes, history.values.size()});
        for (unsigned i = 0; i < context.instruction.sources; ++i) history.values.push_back(context.source(i));
        context.machine.steps += context.instruction.sources;
    }
}

}  // namespace launchcheck::ptx
