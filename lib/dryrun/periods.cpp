#include "dryrun/periods.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <span>
#include <tuple>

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

// A lane in which a source is unknown has an unknown result, which no later round can depend on.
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

}  // namespace

std::optional<std::uint64_t> steady_periods(const Program& program, const Loop& loop, const LoopHistory& history) {
    const auto& [first, second, third] =
        std::tie(history.rounds.front(), history.rounds[history.rounds.size() / 2], history.rounds.back());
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

}  // namespace launchcheck::ptx
