#include "dryrun/wraps.h"

#include <cstdint>

namespace launchcheck::ptx {
namespace {

// Where it will keep only the low half of a sum of 64 bits, nvcc may write "x - 1" as x + 0xffffffff.
bool has_stray_high_half(const Value& value) {
    return !value.varies() && value.area == 0 && extended(value.bits[0], {32, true}) != value.bits[0];
}

bool stays_linear(const Turn& turn, const Value& a, const Value& b, const Value& c) {
    const auto& form = turn.instruction.form;
    if (form.type.bits < 32 || form.source.bits < 32 || form.type.is_float || form.source.is_float) return false;
    if (form.source.bits == 64 && (has_stray_high_half(a) || has_stray_high_half(b))) return false;
    if (form.register_bits == 64 && has_stray_high_half(c)) return false;
    switch (turn.instruction.row->algebra) {
        case Algebra::sum:
        case Algebra::difference:
        case Algebra::conversion:
            return true;
        case Algebra::product:
            return !a.varies() || !b.varies();
        case Algebra::shift:
            return !b.varies();
        case Algebra::bit_or:  // A compiler adds in this way where no bits meet.
            return lanes_where(turn.lanes, [&](unsigned lane) { return (a.at(lane) & b.at(lane)) != 0; }) == 0;
        default:
            return false;
    }
}

// The lanes in which the instruction reads another number than was meant.
Lanes misread(const Turn& turn, const Value& value) {
    if (turn.instruction.form.source.bits != 32 || !origin::is_linear_in_block(value.origins) || value.area != 0)
        return 0;
    auto all = value.bits[0];
    if (!value.is_uniform) {
        for (const auto bits : value.bits) all |= bits;
    }
    if (all >> 31 == 0) return 0;
    return lanes_where(turn.lanes & value.known,
                       [&](unsigned lane) { return turn.instruction.form.read(value.at(lane)) != value.at(lane); });
}

// One that falls below 0 is a way to check two bounds at once.
Lanes too_large(const Value& value, Lanes lanes) {
    return lanes_where(lanes, [&](unsigned lane) { return static_cast<std::int64_t>(value.at(lane)) > 0; });
}

Wrap wrap_of(const Turn& turn, const Value& value) {
    value.spread();
    return {turn.place(), turn.instruction.form.source.is_signed, value.bits};
}

void tell_comparison(const Turn& turn, const Value& index) {
    auto& machine = turn.machine;
    if (const auto lanes = index.wrapped & turn.lanes)
        return machine.tell(&Observer::wrapped, turn.actor(lanes), machine.wraps[index.wrap], false);
    if (const auto lanes = too_large(index, misread(turn, index)))
        machine.tell(&Observer::wrapped, turn.actor(lanes), wrap_of(turn, index), false);
}

void widen(const Turn& turn, const Value& narrow, Value& result) {
    constexpr std::size_t most_wraps = 4096;
    auto& wraps = turn.machine.wraps;
    const auto lanes = misread(turn, narrow);
    if (lanes == 0) return;
    const auto wrapped = too_large(narrow, lanes);
    if (wrapped == 0 || wraps.size() == most_wraps) return void(result.origins |= origin::not_linear);
    result.wrapped = wrapped;
    result.wrap = static_cast<std::uint16_t>(wraps.size());
    wraps.push_back(wrap_of(turn, narrow));
}

}  // namespace

void follow_index(const Turn& turn, const Value& a, const Value& b, const Value& c, Value& result) {
    const auto& instruction = turn.instruction;
    if (instruction.row->mode == Mode::bound && !instruction.form.source.is_float && a.varies() != b.varies())
        tell_comparison(turn, a.varies() ? a : b);
    if ((result.origins & origin::not_linear) != 0) return;
    if (!stays_linear(turn, a, b, c)) return void(result.origins |= origin::not_linear);
    if (instruction.form.register_bits != 64) return;
    widen(turn, a.varies() ? a : b, result);
    for (const auto* source : {&a, &b, &c}) {
        if (source->wrapped == 0) continue;
        result.wrapped = source->wrapped & result.known;
        result.wrap = source->wrap;
    }
}

}  // namespace launchcheck::ptx
