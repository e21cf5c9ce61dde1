#include "dryrun/accesses.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "dryrun/addressing.h"
#include "dryrun/arithmetic.h"

namespace launchcheck::ptx {
namespace {

constexpr unsigned most_elements = 8;

Reach reach_of(const Turn& turn) {
    const auto& instruction = turn.instruction;
    return {.base = turn.source(0),
            .offset = turn.source(1).bits[0],
            .space = instruction.space,
            .lanes = turn.lanes,
            .bytes = instruction.bytes,
            .writes = instruction.has(trait::writes),
            .is_strong = instruction.is_strong,
            .needed = instruction.needed};
}

// The thread may be waiting for a flag, which then orders what follows.
void note_signal(const Turn& turn, Space space) {
    if (!turn.instruction.is_used || space == Space::local || space == Space::passed || space == Space::parameters)
        return;
    turn.block().lose_order();
    if (space == Space::shared || space == Space::generic) turn.block().are_contents_unknown = true;
}

Space space_of(const Turn& turn) {
    return turn.instruction.space == Space::generic ? turn.machine.areas[turn.source(0).area].space
                                                    : turn.instruction.space;
}

// Returns the number of a new mark, unless there are too many.
std::optional<Bits> new_mark(const Turn& turn, const Access& read, unsigned lane, unsigned skipped, unsigned bytes) {
    auto& marks = turn.machine.marks;
    if (marks.size() == mark_is_calculated) return std::nullopt;
    marks.push_back({read.actor, read.area, read.offsets[lane] + skipped, bytes});
    marks.back().actor.lanes = only(lane);
    return marks.size() - 1;
}

Lanes lanes_to_mark(const Turn& turn, const Access& read, Lanes unwritten) {
    Lanes lanes = 0;
    if (unwritten == 0 && turn.machine.depth != Depth::marks) return 0;
    for (auto* observer : turn.machine.observers) lanes |= observer->mark(read, unwritten);
    return lanes;
}

void set_mark(Value& value, Lanes lanes, Bits mark) {
    value.separate();
    value.forget(lanes);
    value.vague &= ~lanes;
    value.marked |= lanes;
    for_each_lane(lanes, [&](unsigned lane) { value.bits[lane] = mark; });
}

void read_argument(const Turn& turn, std::uint64_t offset, unsigned size, Value& value) {
    const auto& scene = turn.machine.scene;
    const auto& parameters = scene.program.parameters;
    const std::size_t index =
        std::ranges::upper_bound(parameters, offset, {}, &Parameter::offset) - parameters.begin() - 1;
    if (offset + size > scene.arguments.size() ||
        (index < scene.unknown_parameters.size() && scene.unknown_parameters[index])) {
        value.reset();
        value.origins = origin::unknown_argument;
        return;
    }
    value.set(0);
    std::memcpy(value.bits.data(), &scene.arguments[offset], size);
    if (size == sizeof(Bits)) value.area = turn.machine.areas.of_argument(to_dimension(offset), value.bits[0]);
}

// Returns the lanes that found it unwritten.
Lanes read_shared(const SharedMemory& shared, const Access& read, unsigned skipped, unsigned size, Value& value) {
    const auto lanes = read.inside();
    const auto start = read.area->base - shared_base + skipped;
    value.state() = {.vague = ~lanes, .origins = origin::any_index, .is_uniform = read.is_uniform};
    Lanes unwritten = 0;
    const auto take = [&](unsigned lane, Lanes those) {
        const auto state = shared.state_of(start + read.offsets[lane], size);
        (state == SharedMemory::known    ? value.known
         : state == SharedMemory::marked ? value.marked
                                         : value.vague) |= state == SharedMemory::fingerprint ? 0 : those;
        if (state == SharedMemory::unwritten) unwritten |= those;
    };
    if (value.is_uniform) value.bits[0] = shared.bits_of(start + read.offsets[first_of(lanes)], size);
    // Most often all lanes find their elements in the same state.
    if (value.is_uniform || shared.gather(start, read.offsets, lanes, size, value.bits)) {
        take(first_of(lanes), lanes);
    } else {
        for_each_lane(lanes, [&](unsigned lane) { take(lane, only(lane)); });
    }
    return unwritten;
}

void read_global(const Access& read, unsigned skipped, Value& value) {
    value.state() = {.vague = ~read.inside(), .is_uniform = read.is_uniform};
    const auto start = read.area->base + skipped;
    for (unsigned lane = 0; lane < (value.is_uniform ? 1 : warp_size); ++lane)
        value.bits[lane] = fingerprint_at(start + read.offsets[lane]);
}

void read_private(const Turn& turn, const Access& read, unsigned skipped, unsigned size, Value& value) {
    const bool is_argument = read.area->space == Space::parameters;
    if (!is_argument && turn.doubt && turn.doubt->has_loop && turn.instruction.space != Space::passed) return;
    for_each_distinct(turn.source(0), read.inside(), [&](Bits /*address*/, Lanes lanes) {
        const auto offset = read.offsets[first_of(lanes)] + skipped;
        if (!is_argument) return turn.warp.memory.load(read.area->base + offset, size, lanes, value);
        if (lanes == read.inside()) return read_argument(turn, offset, size, value);
        Value argument;
        read_argument(turn, offset, size, argument);
        value.blend(argument, lanes);
    });
    if (turn.source(0).varies()) value.origins |= origin::any_index;
}

// A number that fills its register keeps what it had above that.
void extend(const Turn& turn, Value& value) {
    const auto& form = turn.instruction.form;
    if (form.register_bits <= form.type.bits) return;
    value.is_spread = false;
    if (value.varies()) value.origins |= origin::not_linear;
    for_each_lane(value.is_uniform ? 1 : all_lanes,
                  [&](unsigned lane) { value.bits[lane] = form.read(value.bits[lane]); });
}

void read_element(const Turn& turn, const Access& read, unsigned skipped, unsigned size, Value& value) {
    value.reset();
    const auto& area = *read.area;
    if (read.inside() == 0 && !area.is_tensor) return;
    Lanes unwritten = 0;
    if (area.is_private() || area.space == Space::parameters) {
        read_private(turn, read, skipped, size, value);
        return extend(turn, value);
    }
    if (read.is_strong) return;
    if (area.space != Space::shared) {
        read_global(read, skipped, value);
    } else if (const auto& owner = turn.machine.blocks[read.owner]; !owner.are_contents_unknown &&
                                                                    !turn.block().are_contents_unknown &&
                                                                    !(turn.doubt && turn.doubt->has_loop)) {
        unwritten = read_shared(owner.shared, read, skipped, size, value);
    }
    extend(turn, value);
    for_each_lane(lanes_to_mark(turn, read, unwritten), [&](unsigned lane) {
        if (const auto mark = new_mark(turn, read, lane, skipped, size)) set_mark(value, only(lane), *mark);
    });
}

void write_shared(const Turn& turn, const Access& write, unsigned skipped, unsigned size, const Value& value) {
    auto& shared = turn.machine.blocks[write.owner].shared;
    for_each_lane(write.inside(), [&](unsigned lane) {
        using enum SharedMemory::State;
        const auto state = holds(value.known, lane)    ? known
                           : holds(value.vague, lane)  ? vague
                           : holds(value.marked, lane) ? marked
                                                       : fingerprint;
        shared.store(shared_index(write, lane) + skipped, size, {value.at(lane), state});
    });
}

void write_element(const Turn& turn, const Access& write, unsigned skipped, unsigned size, const Value& value) {
    const auto& area = *write.area;
    // A call's arguments are written just before it, so they are as sure as the call.
    const bool is_sure = write.actor.is_sure() || turn.instruction.space == Space::passed;
    if (area.space != Space::passed)
        turn.use(value, area.space == Space::global ? Use::Kind::global_store : Use::Kind::other, write.actor.lanes);
    if (!is_sure || size > sizeof(Bits)) return forget_bytes(turn, write);
    if (area.space == Space::shared) write_shared(turn, write, skipped, size, value);
    for_each_distinct(turn.source(0), area.is_private() ? write.inside() : 0, [&](Bits /*address*/, Lanes lanes) {
        turn.warp.memory.store(area.base + write.offsets[first_of(lanes)] + skipped, size, lanes, value);
    });
}

// A tile's rows are given to the lanes, one each.
Value rows_of_tile(const Turn& turn) {
    const auto& instruction = turn.instruction;
    const auto& address = turn.source(0);
    const bool has_stride = instruction.has(trait::writes) ? instruction.sources % 2 == 1 : instruction.sources == 3;
    const auto& stride = turn.source(has_stride ? instruction.sources - 1 : instruction.sources);
    const auto lane = first_of(turn.lanes);
    const auto step = has_stride ? (stride.at(lane) & 0xffffffff) * instruction.elements / 8 : instruction.bytes;
    Value rows;
    rows.state() = {.area = address.area, .origins = static_cast<std::uint8_t>(address.origins | origin::not_linear)};
    if (!holds(address.known & stride.known, lane)) return rows;
    rows.known = all_lanes;
    rows.vague = 0;
    rows.is_uniform = false;
    for (unsigned row = 0; row < warp_size; ++row) rows.bits[row] = address.at(lane) + row * step;
    return rows;
}

}  // namespace

void load(const Turn& turn) {
    const auto& instruction = turn.instruction;
    const auto count = turn.skips_data() ? 0 : std::min<unsigned>(instruction.results, instruction.elements);
    const unsigned size = instruction.form.type.bits / 8;
    const auto reach = reach_of(turn);
    std::array<Value*, most_elements> results{};
    for (unsigned i = 0; i < count; ++i) (results[i] = &turn.target(i))->reset();
    Accesses accesses{turn, reach};
    while (const auto* read = accesses.next()) {
        turn.machine.steps += count;
        for (unsigned i = 0; i < count && size <= sizeof(Bits) && instruction.is_used; ++i) {
            if (read->actor.lanes == turn.lanes) {
                read_element(turn, *read, i * size, size, *results[i]);
                continue;
            }
            Value part;
            read_element(turn, *read, i * size, size, part);
            results[i]->blend(part, read->actor.lanes);
        }
    }
    if (instruction.is_strong) note_signal(turn, space_of(turn));
    // What is loaded depends on its address, so a mark goes on from the one to the other.
    for_each_lane(reach.base.marked & turn.lanes, [&](unsigned lane) {
        const auto mark = reach.base.at(lane) | mark_is_calculated;
        for (unsigned i = 0; i < count; ++i) set_mark(*results[i], only(lane), mark);
    });
    for (unsigned i = 0; i < count; ++i) turn.commit(*results[i], i);
}

void store(const Turn& turn) {
    const auto& instruction = turn.instruction;
    const unsigned size = instruction.form.type.bits / 8;
    const unsigned count = turn.skips_data() ? 0 : instruction.elements;
    std::array<const Value*, most_elements> values{};
    for (unsigned i = 0; i < count; ++i) values[i] = &turn.source(2 + i);
    auto reach = reach_of(turn);
    if (size <= sizeof(Bits)) reach.values = {values.data(), count};
    Accesses accesses{turn, reach};
    while (const auto* write = accesses.next()) {
        turn.machine.steps += count;
        for (unsigned i = 0; i < count; ++i) write_element(turn, *write, i * size, size, *values[i]);
    }
}

// What it returns and leaves depends on the order of the threads.
void update_atomically(const Turn& turn) {
    const auto reach = reach_of(turn);
    for (unsigned i = 2; i < turn.instruction.sources; ++i) turn.use(turn.source(i), Use::Kind::atomic);
    Accesses accesses{turn, reach};
    while (const auto* update = accesses.next()) {
        const auto& owner = turn.machine.blocks[update->owner];
        const bool reads_contents = update->area->space == Space::shared && turn.mode() != Mode::replace &&
                                    !owner.are_contents_unknown && !turn.block().are_contents_unknown;
        if (reads_contents && update->inside() != 0 && reach.bytes <= sizeof(Bits)) {
            Value old;
            for_each_lane(lanes_to_mark(turn, *update, read_shared(owner.shared, *update, 0, reach.bytes, old)),
                          [&](unsigned lane) {
                              if (const auto mark = new_mark(turn, *update, lane, 0, reach.bytes))
                                  set_mark(old, only(lane), *mark);
                          });
            turn.use(old, Use::Kind::atomic);
        }
        forget_bytes(turn, *update);
    }
    note_signal(turn, space_of(turn));
    turn.forget_results();
}

// The lanes do it together. Which of them gets which element is not followed.
void move_matrix(const Turn& turn) {
    const auto& instruction = turn.instruction;
    const bool is_tile = instruction.op == Op::matrix_tile;
    const auto rows = is_tile ? rows_of_tile(turn) : turn.source(0);
    const Reach reach{.base = rows,
                      .offset = turn.source(1).bits[0],
                      .space = instruction.space,
                      .lanes = turn.lanes & all_lanes >> (warp_size - instruction.rows),
                      .bytes = instruction.bytes,
                      .alignment = is_tile ? 1U : instruction.bytes,
                      .writes = instruction.has(trait::writes)};
    std::optional<Bits> mark;
    turn.join_lanes(turn.lanes);
    Accesses accesses{turn, reach};
    while (const auto* access = accesses.next()) {
        if (reach.writes) forget_bytes(turn, *access);
        if (const auto lanes = reach.writes ? 0 : lanes_to_mark(turn, *access, 0))
            mark = new_mark(turn, *access, first_of(lanes), 0, reach.bytes);
    }
    give_unknown_results(turn);
    for (unsigned i = 0; mark && i < instruction.results; ++i) {
        auto& result = turn.target(i);
        result.reset();
        set_mark(result, turn.lanes, *mark);
        turn.commit(result, i);
    }
}

void run_unmodelled(const Turn& turn) {
    auto& machine = turn.machine;
    turn.fall_short(Shortfall::Cause::unknown_instruction, machine.program.names[turn.instruction.target]);
    if (turn.instruction.has(trait::writes)) {
        for (auto& block : machine.blocks) forget_shared(machine, block);
    }
    if (turn.instruction.has(trait::joins_warps)) {
        turn.block().lose_track();
        // Such as st.async, which is a release for the whole cluster.
        for (auto& block : machine.blocks) block.lose_order();
    }
    turn.block().awaits_async_work = true;
    give_unknown_results(turn);
}

}  // namespace launchcheck::ptx
