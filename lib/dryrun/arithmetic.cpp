#include "dryrun/arithmetic.h"

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>

#include "dryrun/wraps.h"

namespace launchcheck::ptx {
namespace {

using Inputs = std::array<const Value*, 4>;

// A pointer stays one as numbers are added to it, or as its low bits are changed. Nothing, if the result would depend
// on an address that we made up.
std::optional<std::uint16_t> area_of_result(const Turn& turn, const Inputs& inputs) {
    const auto& [a, b, c, d] = inputs;
    const auto& form = turn.instruction.form;
    const auto area = std::max({a->area, b->area, c->area});
    const bool is_alone = a->area + b->area + c->area == area;
    const auto bits = form.type.bits * (turn.instruction.has(trait::wide) ? 2 : 1);
    const bool is_whole = bits >= (turn.machine.areas[area].has_short_addresses() ? 32 : 64);
    const auto kept = is_alone && is_whole ? area : std::uint16_t{0};
    const auto& other = a->area != 0 ? *b : *a;
    switch (turn.instruction.row->algebra) {
        case Algebra::sum:
        case Algebra::conversion:
        case Algebra::bit_or:
        case Algebra::bit_xor:
            return kept;
        case Algebra::difference:
            return a->area != 0 && turn.instruction.sources == 2 ? kept : 0;
        case Algebra::bit_and:
            return other.is_uniform && (other.bits[0] >> (rank_shift - 1) & 1) != 0 ? kept : 0;
        case Algebra::product:
            if (a->area == 0 && b->area == 0) return kept;
            break;
        case Algebra::comparison:
            if (other.area != 0 || (other.is_uniform && other.bits[0] == 0)) return 0;
            break;
        default:
            break;
    }
    const bool is_made_up =
        std::ranges::any_of(inputs, [&](const Value* each) { return turn.machine.areas[each->area].is_made_up(); });
    return is_made_up ? std::nullopt : std::optional<std::uint16_t>{0};
}

// Where one known source settles the result.
[[gnu::noinline]] Lanes settled_lanes(const Instruction& instruction, const Inputs& inputs) {
    const auto algebra = instruction.row->algebra;
    if (instruction.form.type.bits != 1 || (algebra != Algebra::bit_and && algebra != Algebra::bit_or)) return 0;
    const auto settling = [&](const Value* input) {
        return input->known & (algebra == Algebra::bit_or ? input->truth() : ~input->truth());
    };
    return settling(inputs[0]) | settling(inputs[1]);
}

void fingerprint_all(Bits* __restrict result, const Bits* a, const Bits* b, const Bits* c, Bits salt) {
    for (unsigned lane = 0; lane < warp_size; ++lane) result[lane] = (a[lane] + b[lane] + c[lane]) * 3 + salt;
}

[[gnu::noinline]] void add_fingerprints(const Turn& turn, const Sources& sources, Lanes lanes, Value& result) {
    const auto [a, b, c, d] = sources;
    const Bits salt = turn.instruction.salt;
    if (!result.is_uniform && (result.known & turn.lanes) == 0)
        return fingerprint_all(result.bits.data(), a, b, c, salt);
    for_each_lane(result.is_uniform ? 1 : lanes, [&](unsigned lane) {
        result.bits[lane] = (sources[0][lane] + sources[1][lane] + sources[2][lane]) * 3 + salt;
    });
}

[[gnu::noinline]] void pass_marks(const Turn& turn, const Inputs& inputs, Value& result) {
    if (turn.instruction.has(trait::moves_bits)) {
        for (const auto* input : inputs) turn.use(*input, Use::Kind::lost);
        return result.forget(result.marked);
    }
    const auto calculated = turn.instruction.row->algebra == Algebra::conversion ? 0 : mark_is_calculated;
    result.separate();
    for (const auto* input : inputs)
        for_each_lane(input->marked & result.marked,
                      [&](unsigned lane) { result.bits[lane] = input->at(lane) | calculated; });
}

// Joins the states of the sources, and calculates what is not known by fingerprints.
void combine(const Turn& turn, const Inputs& inputs, Lanewise lanewise, Value& result) {
    const auto& instruction = turn.instruction;
    const auto& [a, b, c, d] = inputs;
    const auto lanes = turn.lanes;
    auto known = lanewise ? a->known & b->known & c->known & d->known : 0;
    auto marked = (a->marked | b->marked | c->marked | d->marked) & lanes;
    auto vague = a->vague | b->vague | c->vague | d->vague;
    const auto area = (a->area | b->area | c->area) == 0 ? 0 : area_of_result(turn, inputs);
    if (!area) std::tie(known, marked, vague) = std::tuple{0, 0, all_lanes};
    if (lanewise && (lanes & ~known) != 0) known |= settled_lanes(instruction, inputs);
    marked &= ~known;
    vague &= ~known & ~marked;
    const bool has_known = (lanes & known) != 0;
    const auto with_fingerprints = lanes & ~(known | vague | marked);
    const bool is_uniform =
        a->is_uniform && b->is_uniform && c->is_uniform && d->is_uniform && (!has_known || with_fingerprints == 0);
    result.known = known;
    result.vague = vague;
    result.marked = marked;
    result.wrapped = 0;
    result.area = area.value_or(0);
    result.origins = a->origins | b->origins | c->origins | d->origins;
    if (a->area != 0 && b->area != 0 && a->area != b->area) result.origins |= origin::distance;
    result.is_uniform = is_uniform;
    result.is_spread = false;

    if (has_known || with_fingerprints != 0) {
        const auto bits = [&](const Value* input) { return is_uniform ? input->bits.data() : input->spread(); };
        const Sources sources{bits(a), bits(b), bits(c), bits(d)};
        if (const auto unspecified =
                has_known ? lanewise(instruction.form, result.bits.data(), sources, is_uniform) : 0)
            result.forget(known & unspecified);
        if (with_fingerprints != 0) add_fingerprints(turn, sources, with_fingerprints, result);
    }
    if (marked != 0) pass_marks(turn, inputs, result);
}

inline Inputs inputs_of(const Turn& turn) {
    const auto& zero = turn.machine.zero;
    Inputs inputs{&zero, &zero, &zero, &zero};
    auto* input = inputs.data();
    for (const auto& operand : turn.machine.program.sources_of(turn.instruction)) *input++ = &turn.read(operand);
    return inputs;
}

}  // namespace

[[gnu::flatten]] void calculate(const Turn& turn) {
    const auto inputs = inputs_of(turn);
    auto& result = turn.target();
    combine(turn, inputs, turn.instruction.lanewise, result);
    if (result.varies() && (result.known & turn.lanes) != 0) {
        follow_index(turn, *inputs[0], *inputs[1], *inputs[2], result);
        const auto algebra = turn.instruction.row->algebra;
        if (turn.instruction.form.register_bits == 1) {
            result.unify(turn.lanes, 1);
        } else if (algebra == Algebra::right_shift || algebra == Algebra::quotient || algebra == Algebra::bit_and) {
            result.unify(turn.lanes);
        }
    }
    turn.commit(result);
}

void move(const Turn& turn) {
    auto& result = turn.target();
    result.assign(turn.source(0));
    turn.commit(result);
}

void select(const Turn& turn) {
    const auto inputs = inputs_of(turn);
    const auto& choice = *inputs[2];
    const auto decided = turn.lanes & choice.known;
    const auto first = decided & choice.truth();
    auto& result = turn.target();
    if (decided == turn.lanes) {
        result.assign(*inputs[first != 0 ? 0 : 1]);
        if (first != 0 && first != decided) result.blend(*inputs[1], decided & ~first);
    } else {
        combine(turn, inputs, nullptr, result);
        // A marked value that may not be chosen is not sure to be used.
        result.forget(result.marked & ~choice.marked);
        result.area = inputs[0]->area == inputs[1]->area ? inputs[0]->area : 0;
        if (first != 0) result.blend(*inputs[0], first);
        if (first != decided) result.blend(*inputs[1], decided & ~first);
        for (const auto* each : {inputs[0], inputs[1]}) turn.use(*each, Use::Kind::lost, ~decided);
    }
    if (choice.varies()) result.origins |= choice.origins | origin::not_linear;
    result.wrapped = 0;
    turn.commit(result);
}

void give_unknown_results(const Turn& turn) {
    for (unsigned i = 0; i < turn.instruction.sources && !turn.machine.marks.empty(); ++i)
        turn.use(turn.source(i), Use::Kind::other);
    if (turn.instruction.has(trait::joins_lanes)) turn.join_lanes(turn.lanes);
    if (turn.instruction.has(trait::writes)) turn.machine.may_store = true;
    if (!turn.skips_data()) turn.forget_results();
}

void test_space(const Turn& turn) {
    const auto& address = turn.source(0);
    auto area = address.area;
    if (area == 0 && address.is_uniform && (turn.lanes & ~address.known) == 0)
        area = turn.machine.areas.holding(address.bits[0], Space::generic);
    const auto space = turn.machine.areas[area].space;
    const bool is_plain = space == Space::global || space == Space::local ||
                          (space == Space::shared && (address.origins & origin::other_block) == 0);
    auto& result = turn.target();
    is_plain ? result.set(space == turn.instruction.space ? 1 : 0) : result.reset();
    turn.commit(result);
}

void map_to_rank(const Turn& turn) {
    const auto& address = turn.source(0);
    const auto& rank = turn.source(1);
    auto& result = turn.target();
    result.assign(address);
    result.separate();
    result.origins |= origin::other_block | origin::any_index;
    result.forget(~(address.known & rank.known));
    for_each_lane(result.known, [&](unsigned lane) {
        result.bits[lane] = without_rank(address.at(lane)) | (rank.at(lane) & 0x3f) << rank_shift;
    });
    turn.commit(result);
}

}  // namespace launchcheck::ptx
