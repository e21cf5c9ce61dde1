// Arithmetic, and what its results inherit: pointers, taints, fingerprints and wrapped indices.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <tuple>

#include "dryrun/engine/execution.h"

namespace launchcheck::ptx {
namespace {

// Where it will keep only the low half of a sum of 64 bits, nvcc may write "x - 1" as x + 0xffffffff.
bool has_stray_high_half(const Value& value) {
    return !value.varies() && value.area == 0 && extended(value.bits[0], {32, true}) != value.bits[0];
}

bool stays_linear(const ExecutionContext& context, const Value& a, const Value& b, const Value& c) {
    const auto& form = context.instruction.form;
    if (form.type.bits < 32 || form.source.bits < 32 || form.type.is_float || form.source.is_float) return false;
    if (form.source.bits == 64 && (has_stray_high_half(a) || has_stray_high_half(b))) return false;
    if (form.register_bits == 64 && has_stray_high_half(c)) return false;
    switch (context.instruction.row->algebra) {
        case Algebra::sum:
        case Algebra::difference:
        case Algebra::conversion:
            return true;
        case Algebra::product:
            return !a.varies() || !b.varies();
        case Algebra::shift:
            return !b.varies();
        case Algebra::bit_or:  // A compiler adds in this way where no bits meet.
            return lanes_where(context.lanes, [&](unsigned lane) { return (a.at(lane) & b.at(lane)) != 0; }) == 0;
        default:
            return false;
    }
}

// The lanes in which the instruction reads another number than was meant.
Lanes misread(const ExecutionContext& context, const Value& value) {
    if (context.instruction.form.source.bits != 32 || !origin::is_linear_in_block(value.origins) || value.area != 0)
        return 0;
    auto all = value.bits[0];
    if (!value.is_uniform) {
        for (const auto bits : value.bits) all |= bits;
    }
    if (all >> 31 == 0) return 0;
    return lanes_where(context.lanes & value.known,
                       [&](unsigned lane) { return context.instruction.form.read(value.at(lane)) != value.at(lane); });
}

// An index that falls below 0 is a way to check two bounds at once.
Lanes too_large(const Value& value, Lanes lanes) {
    return lanes_where(lanes, [&](unsigned lane) { return static_cast<std::int64_t>(value.at(lane)) > 0; });
}

Wrap wrap_of(const ExecutionContext& context, const Value& value) {
    value.spread();
    return {context.place(), context.instruction.form.source.is_signed, value.bits};
}

void tell_comparison(const ExecutionContext& context, const Value& index) {
    auto& machine = context.machine;
    if (const auto lanes = index.wrapped & context.lanes)
        return machine.tell(&Observer::wrapped, context.actor(lanes), machine.wraps[index.wrap], false);
    if (const auto lanes = too_large(index, misread(context, index)))
        machine.tell(&Observer::wrapped, context.actor(lanes), wrap_of(context, index), false);
}

void widen(const ExecutionContext& context, const Value& narrow, Value& result) {
    constexpr std::size_t most_wraps = 4096;
    auto& wraps = context.machine.wraps;
    const auto lanes = misread(context, narrow);
    if (lanes == 0) return;
    const auto wrapped = too_large(narrow, lanes);
    if (wrapped == 0 || wraps.size() == most_wraps) {
        result.origins |= origin::not_linear;
        return;
    }
    result.wrapped = wrapped;
    result.wrap = static_cast<std::uint16_t>(wraps.size());
    wraps.push_back(wrap_of(context, narrow));
}

// Says whether a calculated result is still linear in the thread's and the block's index. A linear one of 32 bits keeps
// what overflows, so it shows where it is widened or compared whether it has wrapped.
void follow_index(const ExecutionContext& context, const Value& a, const Value& b, const Value& c, Value& result) {
    const auto& instruction = context.instruction;
    if (instruction.row->mode == Mode::bound && !instruction.form.source.is_float && a.varies() != b.varies())
        tell_comparison(context, a.varies() ? a : b);
    if ((result.origins & origin::not_linear) == 0 && !stays_linear(context, a, b, c))
        result.origins |= origin::not_linear;
    if ((result.origins & origin::not_linear) != 0 || instruction.form.register_bits != 64) return;
    widen(context, a.varies() ? a : b, result);
    for (const auto* source : {&a, &b, &c}) {
        if (source->wrapped == 0) continue;
        result.wrapped = source->wrapped & result.known;
        result.wrap = source->wrap;
    }
}

using Inputs = std::array<const Value*, 4>;

// A pointer stays one as numbers are added to it, or as its low bits are changed. Nothing, if the result would depend
// on an address that we made up.
std::optional<std::uint16_t> area_of_result(const ExecutionContext& context, const Inputs& inputs) {
    const auto& [a, b, c, d] = inputs;
    const auto& form = context.instruction.form;
    const auto area = std::max({a->area, b->area, c->area});
    const bool is_alone = a->area + b->area + c->area == area;
    const auto bits = form.type.bits * (context.instruction.has(trait::wide) ? 2 : 1);
    const bool is_whole = bits >= (context.machine.areas[area].has_short_addresses() ? 32 : 64);
    const auto kept = is_alone && is_whole ? area : std::uint16_t{0};
    const auto& other = a->area != 0 ? *b : *a;
    switch (context.instruction.row->algebra) {
        case Algebra::sum:
        case Algebra::conversion:
        case Algebra::bit_or:
        case Algebra::bit_xor:
            return kept;
        case Algebra::difference:
            return a->area != 0 && context.instruction.sources == 2 ? kept : 0;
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
    // A descriptor is made of the bits of a shared address, and only the engine reads it.
    if (context.machine.program.has_matrix_descriptors && is_alone &&
        context.machine.areas[area].space == Space::shared)
        return 0;
    const bool is_made_up =
        std::ranges::any_of(inputs, [&](const Value* each) { return context.machine.areas[each->area].is_made_up(); });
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

[[gnu::noinline]] void add_fingerprints(const ExecutionContext& context, const Sources& sources, Lanes lanes,
                                        Value& result) {
    const auto [a, b, c, d] = sources;
    const Bits salt = context.instruction.salt;
    if (!result.is_uniform && (result.known & context.lanes) == 0)
        return fingerprint_all(result.bits.data(), a, b, c, salt);
    for_each_lane(result.is_uniform ? 1 : lanes, [&](unsigned lane) {
        result.bits[lane] = (sources[0][lane] + sources[1][lane] + sources[2][lane]) * 3 + salt;
    });
}

[[gnu::noinline]] void pass_taints(const ExecutionContext& context, const Inputs& inputs, Value& result) {
    // A compiler adds a known offset with `or` where the bits cannot meet. Unwritten bits are also packed in that way.
    const auto algebra = context.instruction.row->algebra;
    const bool is_sum = algebra == Algebra::bit_or && context.machine.depth == Depth::taints &&
                        (result.tainted & ~(inputs[0]->known | inputs[1]->known)) == 0;
    if (context.instruction.has(trait::moves_bits) && !is_sum) {
        for (const auto* input : inputs) context.use(*input, Use::Kind::lost);
        return result.forget(result.tainted);
    }
    const auto calculated = algebra == Algebra::conversion ? 0 : taint_is_calculated;
    result.separate();
    for (const auto* input : inputs)
        for_each_lane(input->tainted & result.tainted,
                      [&](unsigned lane) { result.bits[lane] = input->at(lane) | calculated; });
}

// Joins the states of the sources, and calculates what is not known by fingerprints.
void combine(const ExecutionContext& context, const Inputs& inputs, Lanewise lanewise, Value& result) {
    const auto& instruction = context.instruction;
    const auto& [a, b, c, d] = inputs;
    const auto lanes = context.lanes;
    auto known = lanewise ? a->known & b->known & c->known & d->known : 0;
    auto tainted = (a->tainted | b->tainted | c->tainted | d->tainted) & lanes;
    auto unknown = a->unknown | b->unknown | c->unknown | d->unknown;
    const auto area = (a->area | b->area | c->area) == 0 ? 0 : area_of_result(context, inputs);
    if (!area) std::tie(known, tainted, unknown) = std::tuple{0, 0, all_lanes};
    if (lanewise && (lanes & ~known) != 0) known |= settled_lanes(instruction, inputs);
    tainted &= ~known;
    unknown &= ~known & ~tainted;
    const bool has_known = (lanes & known) != 0;
    const auto with_fingerprints = lanes & ~(known | unknown | tainted);
    const bool is_uniform =
        a->is_uniform && b->is_uniform && c->is_uniform && d->is_uniform && (!has_known || with_fingerprints == 0);
    result.known = known;
    result.unknown = unknown;
    result.tainted = tainted;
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
        if (with_fingerprints != 0) add_fingerprints(context, sources, with_fingerprints, result);
    }
    if (tainted != 0) pass_taints(context, inputs, result);
}

inline Inputs inputs_of(const ExecutionContext& context) {
    const auto& zero = context.machine.zero;
    Inputs inputs{&zero, &zero, &zero, &zero};
    auto* input = inputs.data();
    for (const auto& operand : context.machine.program.sources_of(context.instruction))
        *input++ = &context.read(operand);
    return inputs;
}

}  // namespace

[[gnu::flatten]] void calculate(const ExecutionContext& context) {
    const auto inputs = inputs_of(context);
    auto& result = context.target();
    combine(context, inputs, context.instruction.lanewise, result);
    if (result.varies() && (result.known & context.lanes) != 0) {
        follow_index(context, *inputs[0], *inputs[1], *inputs[2], result);
        const auto algebra = context.instruction.row->algebra;
        if (context.instruction.form.register_bits == 1) {
            result.unify(context.lanes, 1);
        } else if (algebra == Algebra::right_shift || algebra == Algebra::quotient || algebra == Algebra::bit_and) {
            result.unify(context.lanes);
        }
    }
    context.commit(result);
}

void move(const ExecutionContext& context) {
    auto& result = context.target();
    result.assign(context.source(0));
    context.commit(result);
}

void select(const ExecutionContext& context) {
    const auto inputs = inputs_of(context);
    const auto& choice = *inputs[2];
    const auto decided = context.lanes & choice.known;
    const auto first = decided & choice.truth();
    auto& result = context.target();
    if (decided == context.lanes) {
        result.assign(*inputs[first != 0 ? 0 : 1]);
        if (first != 0 && first != decided) result.blend(*inputs[1], decided & ~first);
    } else {
        combine(context, inputs, nullptr, result);
        // A tainted value that may not be chosen is not sure to be used.
        result.forget(result.tainted & ~choice.tainted);
        result.area = inputs[0]->area == inputs[1]->area ? inputs[0]->area : 0;
        if (first != 0) result.blend(*inputs[0], first);
        if (first != decided) result.blend(*inputs[1], decided & ~first);
        for (const auto* each : {inputs[0], inputs[1]}) context.use(*each, Use::Kind::lost, ~decided);
    }
    if (choice.varies()) result.origins |= choice.origins | origin::not_linear;
    result.wrapped = 0;
    context.commit(result);
}

void give_unknown_results(const ExecutionContext& context) {
    for (unsigned i = 0; i < context.instruction.sources && !context.machine.taints.empty(); ++i)
        context.use(context.source(i), Use::Kind::other);
    if (context.instruction.has(trait::joins_lanes)) context.join_lanes(context.lanes);
    if (context.instruction.has(trait::writes)) context.machine.may_store = true;
    if (!context.skips_data()) context.forget_results();
}

void test_space(const ExecutionContext& context) {
    const auto& address = context.source(0);
    auto area = address.area;
    if (area == 0 && address.is_uniform && (context.lanes & ~address.known) == 0)
        area = context.machine.areas.holding(address.bits[0], Space::generic);
    const auto space = context.machine.areas[area].space;
    const bool is_plain = space == Space::global || space == Space::local ||
                          (space == Space::shared && (address.origins & origin::other_block) == 0);
    auto& result = context.target();
    result.reset();
    if (is_plain) result.set(space == context.instruction.space ? 1 : 0);
    context.commit(result);
}

void map_to_rank(const ExecutionContext& context) {
    const auto& address = context.source(0);
    const auto& rank = context.source(1);
    auto& result = context.target();
    result.assign(address);
    result.separate();
    result.origins |= origin::other_block | origin::any_index;
    result.forget(~(address.known & rank.known));
    for_each_lane(result.known, [&](unsigned lane) {
        result.bits[lane] = without_rank(address.at(lane)) | (rank.at(lane) & 0x3f) << rank_shift;
    });
    context.commit(result);
}

}  // namespace launchcheck::ptx
