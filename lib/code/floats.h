// The floating-point instructions that round exactly, since sizes such as ceil(n / 16.0f) come from them. They are
// followed only for numbers of moderate size, which raise no exception in the process that we run in.

#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <tuple>

#include "code/integers.h"

namespace launchcheck::ptx::floating {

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
