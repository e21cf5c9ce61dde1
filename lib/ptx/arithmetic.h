#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <tuple>

#include "ptx/program.h"

namespace launchcheck::ptx {

// What PTX's integer instructions give, for one lane. Sums and low products keep the bits that overflow their type, so
// that a dry run can tell what an index was meant to be.

// Nothing, where it is not specified.
using Result = std::optional<Bits>;

struct In {
    const Form& form;
    Bits a, b, c, d;

    Bits x() const { return form.read(a); }
    Bits y() const { return form.read(b); }
    unsigned width() const { return form.source.bits; }
};

inline Result combined(const In& in, bool holds) {
    const auto other = in.c & 1;
    const Bits own = holds ? 1 : 0;
    switch (in.form.combine) {
        case Combine::both:
            return own & other;
        case Combine::either:
            return own | other;
        case Combine::one:
            return own ^ other;
        default:
            return own;
    }
}

namespace integer {

using Signed = std::int64_t;

inline bool is_less(const In& in, Bits a, Bits b) {
    const Bits bias = in.form.source.is_signed ? Bits{1} << 63 : 0;
    return (a ^ bias) < (b ^ bias);
}
inline Bits low_bits(Bits count) { return count >= 64 ? ~Bits{0} : (Bits{1} << count) - 1; }
inline Bits count_in(Bits bits) { return bits & 0xffffffff; }

inline Result add(const In& in) { return in.a + in.b; }
inline Result subtract(const In& in) { return in.a - in.b; }
inline Result negate(const In& in) { return -in.a; }
inline Result low_product(const In& in) { return in.a * in.b + in.c; }
inline Result wide_product(const In& in) { return in.x() * in.y() + in.c; }
inline Result high_product(const In& in) {
    if (in.width() < 64) return (in.x() * in.y() >> in.width()) + in.c;
    __extension__ using Wide = unsigned __int128;
    const auto widened = [&](Bits bits) {
        return in.form.source.is_signed ? static_cast<Wide>(static_cast<Signed>(bits)) : Wide{bits};
    };
    return static_cast<Bits>(widened(in.a) * widened(in.b) >> 64) + in.c;
}
inline Result product_of_24(const In& in) {
    const Type type{24, in.form.source.is_signed};
    return extended(in.a, type) * extended(in.b, type) + in.c;
}
inline Result divide(const In& in) {
    const auto x = in.x();
    const auto y = in.y();
    if (y == 0) return std::nullopt;
    if ((x | y) >> 32 == 0) return static_cast<std::uint32_t>(x) / static_cast<std::uint32_t>(y);
    if (!in.form.source.is_signed) return x / y;
    if (y == ~Bits{0}) return x == -in.form.sign ? std::nullopt : Result{-x};
    return static_cast<Bits>(static_cast<Signed>(x) / static_cast<Signed>(y));
}
inline Result remainder(const In& in) {
    const auto quotient = divide(in);
    return quotient ? Result{in.x() - *quotient * in.y()} : std::nullopt;
}
inline Result least(const In& in) { return is_less(in, in.x(), in.y()) ? in.x() : in.y(); }
inline Result most(const In& in) { return is_less(in, in.x(), in.y()) ? in.y() : in.x(); }
inline Result magnitude(const In& in) { return is_less(in, in.x(), 0) ? -in.x() : in.x(); }
inline Result distance(const In& in) {
    return (is_less(in, in.x(), in.y()) ? in.y() - in.x() : in.x() - in.y()) + in.c;
}

// A register that is wider than the type gets the result extended.
inline Result convert(const In& in) {
    return in.form.register_bits > in.form.type.bits ? extended(in.x(), in.form.type) : in.x();
}

inline Result equal(const In& in) { return combined(in, in.x() == in.y()); }
inline Result unequal(const In& in) { return combined(in, in.x() != in.y()); }
inline Result less(const In& in) { return combined(in, is_less(in, in.x(), in.y())); }
inline Result at_most(const In& in) { return combined(in, !is_less(in, in.y(), in.x())); }
inline Result greater(const In& in) { return combined(in, is_less(in, in.y(), in.x())); }
inline Result at_least(const In& in) { return combined(in, !is_less(in, in.x(), in.y())); }

inline Result bit_and(const In& in) { return in.a & in.b; }
inline Result bit_or(const In& in) { return in.a | in.b; }
inline Result bit_xor(const In& in) { return in.a ^ in.b; }
inline Result bit_not(const In& in) { return ~in.a; }
inline Result is_zero(const In& in) { return in.x() == 0 ? 1 : 0; }
inline Result look_up(const In& in) {
    Bits result = 0;
    for (unsigned row = 0; row < 8; ++row) {
        if (in.d >> row & 1) result |= (row & 4 ? in.a : ~in.a) & (row & 2 ? in.b : ~in.b) & (row & 1 ? in.c : ~in.c);
    }
    return result;
}

inline Result shift_left(const In& in) { return count_in(in.b) >= 64 ? 0 : in.a << count_in(in.b); }
inline Result shift_right(const In& in) {
    if (in.form.source.is_signed)
        return static_cast<Bits>(static_cast<Signed>(in.x()) >> std::min<Bits>(count_in(in.b), 63));
    return count_in(in.b) >= 64 ? 0 : in.x() >> count_in(in.b);
}
template <bool IsLeft, bool Clamps>
Result funnel(const In& in) {
    const auto count = Clamps ? std::min<Bits>(count_in(in.c), 32) : in.c & 31;
    const auto pair = in.b << 32 | count_in(in.a);
    return IsLeft ? pair << count >> 32 : pair >> count;
}

inline Result extract(const In& in) {
    const auto start = in.b & 0xff;
    const auto length = in.c & 0xff;
    if (length == 0) return 0;
    if (start + length > in.width()) return std::nullopt;
    return extended(in.a >> start, {static_cast<std::uint8_t>(length), in.form.source.is_signed});
}
inline Result insert(const In& in) {
    const auto start = in.c & 0xff;
    const auto length = in.d & 0xff;
    if (start >= in.width()) return std::nullopt;
    const auto field = low_bits(length) << start;
    return (in.b & ~field) | (in.a << start & field);
}
inline Result permute(const In& in) {
    const auto bytes = in.b << 32 | count_in(in.a);
    Bits result = 0;
    for (unsigned i = 0; i < 4; ++i) {
        const auto choice = in.c >> 4 * i;
        const auto byte = bytes >> 8 * (choice & 7) & 0xff;
        result |= (choice & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}
inline Result pack_two(const In& in) { return (in.a & low_bits(in.width() / 2)) | in.b << in.width() / 2; }
inline Result pack_four(const In& in) {
    const auto part = in.width() / 4;
    const auto mask = low_bits(part);
    return (in.a & mask) | (in.b & mask) << part | (in.c & mask) << 2 * part | in.d << 3 * part;
}
inline Result bit_mask(const In& in) {
    if (count_in(in.a | in.b) > 31) return std::nullopt;
    return low_bits(count_in(in.b)) << count_in(in.a);
}
inline Result resize(const In& in) {
    if (count_in(in.b) > 31) return std::nullopt;
    return count_in(in.b) == 0 ? 0 : extended(in.a, {static_cast<std::uint8_t>(in.b), in.form.source.is_signed});
}

inline Result ones(const In& in) { return std::popcount(in.a & in.form.mask); }
inline Result leading_zeros(const In& in) { return in.width() - std::bit_width(in.a & in.form.mask); }
template <bool GivesShift>
Result top_bit(const In& in) {
    const Bits length = std::bit_width(is_less(in, in.x(), 0) ? ~in.x() : in.x());
    return length == 0 ? 0xffffffff : GivesShift ? in.width() - length : length - 1;
}
inline Result reverse(const In& in) {
    Bits result = 0;
    for (unsigned bit = 0; bit < in.width(); ++bit) result = result << 1 | (in.a >> bit & 1);
    return result;
}

}  // namespace integer

}  // namespace launchcheck::ptx

namespace launchcheck::ptx::floating {

// The floating-point instructions that round exactly, since sizes such as ceil(n / 16.0f) come from them. They are
// followed only for numbers of moderate size, which raise no exception in the process that we run in.

inline std::optional<double> value_of(Bits bits, Type type) {
    const bool is_single = type.bits == 32;
    const auto exponent =
        is_single ? static_cast<int>(bits >> 23 & 0xff) - 127 : static_cast<int>(bits >> 52 & 0x7ff) - 1023;
    const bool is_zero = bits << (is_single ? 33 : 1) == 0;
    if (!is_zero && (exponent < -40 || exponent > 60)) return std::nullopt;
    return is_single ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
}

template <class Number>
Bits bits_of(Number number, Type type) {
    return type.bits == 32 ? std::bit_cast<std::uint32_t>(static_cast<float>(number))
                           : std::bit_cast<Bits>(static_cast<double>(number));
}

// A double holds enough bits that rounding twice gives what rounding once would.
template <class Operation>
Result binary(const In& in) {
    const auto x = value_of(in.a, in.form.source);
    const auto y = value_of(in.b, in.form.source);
    if (!x || !y || (std::is_same_v<Operation, std::divides<>> && *y == 0)) return std::nullopt;
    return bits_of(Operation{}(*x, *y), in.form.type);
}

// That is not so here, where the sum lies halfway between two floats.
inline Result fused(const In& in) {
    const auto x = value_of(in.a, in.form.source);
    const auto y = value_of(in.b, in.form.source);
    const auto z = value_of(in.c, in.form.source);
    if (!x || !y || !z || in.width() != 32) return std::nullopt;
    const auto sum = *x * *y + *z;
    if ((std::bit_cast<Bits>(sum) & 0x1fffffff) == 0x10000000) return std::nullopt;
    return bits_of(sum, in.form.type);
}

template <class Comparison>
Result compare(const In& in) {
    const auto x = value_of(in.a, in.form.source);
    const auto y = value_of(in.b, in.form.source);
    return x && y ? combined(in, Comparison{}(*x, *y)) : std::nullopt;
}

// Of two zeros, the negative one is the less.
template <bool IsLeast>
Result extreme(const In& in) {
    const auto x = value_of(in.a, in.form.source);
    const auto y = value_of(in.b, in.form.source);
    if (!x || !y) return std::nullopt;
    if (*x == *y) return IsLeast ? in.a | in.b : in.a & in.b;
    return (*x < *y) == IsLeast ? in.a : in.b;
}

inline Result negate(const In& in) {
    return value_of(in.a, in.form.source) ? Result{in.a ^ Bits{1} << (in.width() - 1)} : std::nullopt;
}
inline Result magnitude(const In& in) {
    return value_of(in.a, in.form.source) ? Result{in.a & in.form.mask >> 1} : std::nullopt;
}

inline std::int64_t rounded(double number, Rounding rounding) {
    const auto whole = static_cast<std::int64_t>(number);
    const auto rest = number - static_cast<double>(whole);
    const auto goes_away = [&](double size) { return size > 0.5 || (size == 0.5 && whole % 2 != 0); };
    if (rounding == Rounding::whole_nearest) return whole + (goes_away(rest) ? 1 : goes_away(-rest) ? -1 : 0);
    return whole + (rounding == Rounding::whole_up && rest > 0     ? 1
                    : rounding == Rounding::whole_down && rest < 0 ? -1
                                                                   : 0);
}

inline Result convert(const In& in) {
    const auto& [type, source, rounding] = std::tie(in.form.type, in.form.source, in.form.rounding);
    if (!source.is_float)
        return source.is_signed ? bits_of(static_cast<std::int64_t>(in.x()), type) : bits_of(in.x(), type);
    const auto x = value_of(in.a, source);
    if (!x) return std::nullopt;
    if (rounding == Rounding::none || rounding == Rounding::nearest) return bits_of(*x, type);
    const auto whole = rounded(*x, rounding);
    if (type.is_float) return bits_of(__builtin_copysign(static_cast<double>(whole), *x), type);
    const auto bits = static_cast<Bits>(whole);
    return extended(bits, type) == bits && (type.is_signed || whole >= 0) ? Result{bits} : std::nullopt;
}

}  // namespace launchcheck::ptx::floating
