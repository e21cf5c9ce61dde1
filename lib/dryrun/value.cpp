#include "dryrun/value.h"

#include <algorithm>
#include <array>
#include <optional>

namespace launchcheck::ptx {
namespace {

using Bits = std::uint64_t;
using Signed = std::int64_t;

bool is_less(Bits a, Bits b, Type type) {
    return type.is_signed ? static_cast<Signed>(a) < static_cast<Signed>(b) : a < b;
}

bool holds(Compare compare, Bits a, Bits b, Type type) {
    const bool less = is_less(a, b, type);
    return std::array{a == b, a != b, less, less || a == b, !less && a != b, !less}[static_cast<int>(compare)];
}

Bits product(const Instruction& instruction, Bits a, Bits b) {
    const auto type = instruction.type;
    if (instruction.half != Half::high) return a * b;
    __extension__ using Wide = unsigned __int128;
    const auto widened = [&](Bits bits) {
        return type.is_signed ? static_cast<Wide>(static_cast<Signed>(bits)) : Wide{bits};
    };
    return static_cast<Bits>(widened(a) * widened(b) >> type.bits);
}

Bits shifted_right(Bits a, Bits count, Type type) {
    if (type.is_signed) return static_cast<Bits>(static_cast<Signed>(a) >> std::min<Bits>(count, 63));
    return count >= 64 ? 0 : a >> count;
}

Bits logic(Op op, Bits a, Bits b) {
    return op == Op::bit_and ? a & b : op == Op::bit_or ? a | b : op == Op::bit_xor ? a ^ b : a;
}

// Nothing, where the GPU's result is not specified.
std::optional<Bits> arithmetic(const Instruction& instruction, Bits first, Bits second, Bits c) {
    const auto type = instruction.type;
    const auto a = extended(first, type);
    const auto b = extended(second, type);
    const auto count = second & 0xffffffff;
    switch (instruction.op) {
        case Op::cvt:
            return extended(first, instruction.source_type);
        case Op::add:
            return a + b;
        case Op::sub:
            return a - b;
        case Op::mul:
        case Op::mad:
            return product(instruction, a, b) + c;
        case Op::div:
        case Op::rem: {
            // With a negative operand, the sign of a remainder depends on the machine.
            if (b == 0 || (type.is_signed && static_cast<Signed>(b) < 0) ||
                (instruction.op == Op::rem && is_less(a, 0, type)))
                return std::nullopt;
            const auto quotient =
                type.is_signed ? static_cast<Bits>(static_cast<Signed>(a) / static_cast<Signed>(b)) : a / b;
            return instruction.op == Op::div ? quotient : a - quotient * b;
        }
        case Op::min:
            return is_less(a, b, type) ? a : b;
        case Op::max:
            return is_less(a, b, type) ? b : a;
        case Op::abs:
            return is_less(a, 0, type) ? -a : a;
        case Op::neg:
            return -a;
        case Op::bit_not:
            return ~a;
        case Op::shl:
            return count >= 64 ? 0 : a << count;
        case Op::shr:
            return shifted_right(a, count, type);
        case Op::bfe:
            if ((c & 0xff) == 0 || (count & 0xff) + (c & 0xff) > type.bits) return std::nullopt;
            return extended(a >> (count & 0xff), {static_cast<std::uint8_t>(c), type.is_signed});
        case Op::setp:
            return logic(instruction.combine, holds(instruction.compare, a, b, type), c & 1);
        default:
            return logic(instruction.op, a, b);
    }
}

// A number that is the same in every thread has no sign of its own, and is taken for a signed one.
Signed exact_of(const Value& value, Type type) {
    return value.varies() ? value.exact : static_cast<Signed>(extended(value.bits, {type.bits, true}));
}

// Nothing, unless the result is linear where its sources are.
std::optional<Signed> exact_result(const Instruction& instruction, const Value& a, const Value& b, const Value& c) {
    const auto type = instruction.type;
    const auto x = exact_of(a, type);
    auto y = exact_of(b, type);
    Signed result = 0;
    switch (instruction.op) {
        case Op::cvt:
            return exact_of(a, instruction.source_type);
        case Op::bit_or:  // A compiler adds in this way where no bits meet.
            if (extended(a.bits & b.bits, type) != 0) return std::nullopt;
            [[fallthrough]];
        case Op::add:
            return __builtin_add_overflow(x, y, &result) ? std::nullopt : std::optional{result};
        case Op::sub:
            return __builtin_sub_overflow(x, y, &result) ? std::nullopt : std::optional{result};
        case Op::shl:
            if (b.varies() || (b.bits & 0xffffffff) > 62) return std::nullopt;
            y = Signed{1} << (b.bits & 63);
            [[fallthrough]];
        case Op::mul:
        case Op::mad:
            if (instruction.half == Half::high || (a.varies() && b.varies()) || __builtin_mul_overflow(x, y, &result))
                return std::nullopt;
            return __builtin_add_overflow(result, exact_of(c, instruction.half == Half::wide ? Type{64} : type),
                                          &result)
                       ? std::nullopt
                       : std::optional{result};
        default:
            return std::nullopt;
    }
}

// A pointer stays one only as numbers are added to it. Nothing, if the result depends on an address that we made up.
std::optional<Region> region_of(const Instruction& instruction, const Value& a, const Value& b, const Value& c) {
    const auto op = instruction.op;
    const bool whole =
        instruction.type.bits == 64 ||
        (instruction.type.bits == 32 && a.region.kind != Region::Kind::buffer && b.region.kind != Region::Kind::buffer);
    if (op == Op::mad && !a.region && !b.region) return c.region;
    if (whole && (op == Op::add || op == Op::sub || op == Op::cvt) && !b.region) return a.region;
    if (whole && op == Op::add && !a.region) return b.region;
    if ((op == Op::sub || op == Op::setp) && a.region == b.region) return Region{};
    const auto is_real = [](const Value& value) { return value.region.kind <= Region::Kind::buffer; };
    return is_real(a) && is_real(b) && is_real(c) ? std::optional{Region{}} : std::nullopt;
}

}  // namespace

Wrap wrap_in(const Value& value, Type type, const Instruction& instruction) {
    if (value.wrap.at || type.bits != 32 || !value.by_block || !value.is_linear || value.region) return value.wrap;
    // One that falls below 0 is a way to check two bounds at once.
    const auto seen = static_cast<Signed>(extended(value.bits, type));
    return value.exact > 0 && value.exact != seen ? Wrap{value.exact, seen, &instruction} : Wrap{};
}

Value compute(const Instruction& instruction, const Value& a, const Value& b, const Value& c) {
    const auto op = instruction.op;
    if (op == Op::mov) return a;
    if (op == Op::selp) {
        auto chosen = !c.known ? Value{} : (c.bits & 1) != 0 ? a : b;
        if (c.varies()) chosen.is_linear = false;
        chosen.wrap = {};
        return chosen;
    }
    const auto region = region_of(instruction, a, b, c);
    const auto bits =
        a.known && b.known && c.known && region ? arithmetic(instruction, a.bits, b.bits, c.bits) : std::nullopt;
    if (!bits) return {};

    const bool is_wide = instruction.half == Half::wide;
    auto type = op == Op::setp ? Type{1} : instruction.type;
    if (is_wide) type.bits = static_cast<std::uint8_t>(std::min(2 * type.bits, 64));
    Value result{true,
                 a.by_thread || b.by_thread || c.by_thread,
                 a.by_block || b.by_block || c.by_block,
                 true,
                 *region,
                 extended(*bits, type)};
    if (!result.varies()) return result;
    const auto exact = a.is_linear && b.is_linear && c.is_linear ? exact_result(instruction, a, b, c) : std::nullopt;
    result.is_linear = exact && type.bits >= 32 && (op != Op::cvt || instruction.source_type.bits >= 32);
    if (!result.is_linear) return result;
    result.exact = type.bits == 64 ? static_cast<Signed>(result.bits) : *exact;
    if (type.bits != 64) return result;
    const auto narrow = op == Op::cvt ? instruction.source_type : instruction.type;
    for (const auto& wrap : {wrap_in(a, narrow, instruction), wrap_in(b, narrow, instruction), c.wrap}) {
        if (wrap.at) result.wrap = wrap;
    }
    return result;
}

}  // namespace launchcheck::ptx
