#include "dryrun/copies.h"

#include <algorithm>

#include "dryrun/addressing.h"

namespace launchcheck::ptx {
namespace {

// After the addresses and the size may come how many of the bytes are read, or whether none is, and a cache policy.
constexpr unsigned size_operand = 4;
constexpr unsigned read_size_operand = 5;

template <class Choose>
void finish_some(Machine& machine, Warp& warp, const Choose& choose) {
    for (auto& copy : warp.copies) {
        auto& lanes = copy.access.actor.lanes;
        const auto before = lanes;
        lanes &= choose(copy);
        if (lanes != 0) machine.tell(&Observer::copy_done, copy.access);
        lanes ^= before;
    }
    machine.steps += warp.copies.size() / 2;
    std::erase_if(warp.copies, [](const PendingCopy& copy) { return copy.access.actor.lanes == 0; });
}

void touch(const Turn& turn, const Reach& reach) {
    Accesses accesses{turn, reach};
    while (const auto* access = accesses.next()) {
        if (reach.writes) forget_bytes(turn, *access);
        if (reach.is_copy) turn.warp.copies.push_back({*access, turn.warp.copy_groups});
    }
}

void read_source(const Turn& turn, std::uint32_t size) {
    const auto operands = turn.machine.program.sources_of(turn.instruction);
    const auto read = [&](Bits bytes, Lanes lanes) {
        if (bytes != 0)
            touch(turn, {turn.source(2), turn.source(3).bits[0], Space::global, lanes,
                         to_dimension(std::min<Bits>(bytes, size)), size});
    };
    if (operands.size() <= read_size_operand || operands[read_size_operand].bits == 64) return read(size, turn.lanes);
    const auto& limit = turn.source(read_size_operand);
    if ((turn.lanes & ~limit.known) != 0) turn.fall_short(Shortfall::Cause::index_from_data);
    if (operands[read_size_operand].bits == 1) return read(size, turn.lanes & limit.known & ~limit.truth());
    for_each_distinct(limit, turn.lanes & limit.known,
                      [&](Bits bytes, Lanes lanes) { read(bytes & 0xffffffff, lanes); });
}

struct BulkCopy {
    std::uint32_t size = 0;
    std::pair<std::uint32_t, std::uint32_t> in_global;  // Where the bytes that it touches there begin and end.
};

// With .ignore_oob, the size is followed by the bytes to leave out at each end. With .cp_mask, the last operand has a
// bit for each byte of every 16. Nothing, if one of these is not known.
std::optional<BulkCopy> bulk_copy_of(const Turn& turn, unsigned lane) {
    bool is_known = true;
    const auto number = [&](unsigned operand) {
        is_known = is_known && holds(turn.source(operand).known, lane);
        return static_cast<std::uint32_t>(turn.source(operand).at(lane));
    };
    const auto size = number(size_operand);
    std::pair left_out{0U, 0U};
    if (turn.mode() == Mode::clipped) left_out = {number(size_operand + 1), number(size_operand + 2)};
    if (turn.mode() == Mode::masked) {
        const auto mask = static_cast<std::uint16_t>(number(turn.instruction.sources - 1U));
        left_out = {mask == 0 ? size : std::countr_zero(mask), std::countl_zero(mask)};
    }
    if (!is_known) return std::nullopt;
    return BulkCopy{size, {left_out.first, size - std::min(size, left_out.second)}};
}

}  // namespace

void finish_copies(Machine& machine, Warp& warp, Lanes lanes) {
    finish_some(machine, warp, [&](const PendingCopy& /*copy*/) { return lanes; });
}

void start_copy(const Turn& turn) {
    constexpr std::size_t most_pending = 512;
    const auto size = std::max<std::uint32_t>(turn.instruction.bytes, 1);
    if (turn.warp.copies.size() >= most_pending) finish_copies(turn.machine, turn.warp, all_lanes);
    read_source(turn, size);
    touch(turn, {.base = turn.source(0),
                 .offset = turn.source(1).bits[0],
                 .space = Space::shared,
                 .lanes = turn.lanes,
                 .bytes = size,
                 .writes = true,
                 .is_copy = !turn.doubt});
}

// Under a branch on data we cannot count the groups.
void commit_copies(const Turn& turn) {
    if (turn.doubt) return finish_copies(turn.machine, turn.warp, turn.lanes);
    for_each_lane(turn.lanes, [&](unsigned lane) { ++turn.warp.copy_groups[lane]; });
}

void await_copies(const Turn& turn) {
    if (turn.mode() == Mode::all || turn.doubt) return finish_copies(turn.machine, turn.warp, turn.lanes);
    const auto left = turn.source(0).bits[0];
    finish_some(turn.machine, turn.warp, [&](const PendingCopy& copy) {
        return lanes_where(turn.lanes,
                           [&](unsigned lane) { return copy.groups[lane] + left < turn.warp.copy_groups[lane]; });
    });
}

void copy_in_bulk(const Turn& turn) {
    constexpr std::uint32_t alignment = 16;
    const auto& instruction = turn.instruction;
    turn.block().awaits_async_work = true;
    for_each_lane(turn.lanes, [&](unsigned lane) {
        const auto copy = bulk_copy_of(turn, lane);
        if (!copy) {
            turn.fall_short(Shortfall::Cause::index_from_data);
            for (auto& block : turn.machine.blocks) forget_shared(turn.machine, block);
            return;
        }
        for (const unsigned operand : {2, 0}) {
            const auto space = operand == 0 ? instruction.space : instruction.source_space;
            const auto [skipped, end] = space == Space::global ? copy->in_global : std::pair{0U, copy->size};
            if (skipped < end)
                touch(turn, {turn.source(operand), turn.source(operand + 1).bits[0] + skipped, space, only(lane),
                             end - skipped, skipped == 0 ? alignment : 1, operand == 0, true});
        }
    });
}

}  // namespace launchcheck::ptx
