#include "dryrun/rules/tensors.h"

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <string>

#include "dryrun/rules/overrun_fix.h"
#include "model/catalogue.h"
#include "model/text.h"

namespace launchcheck {
namespace {

std::string with_type(const GivenArray& array) { return format("{}, {}", array.label, array.type_and_shape()); }

// A parameter's bytes, as each kind of number.
struct Reading {
    std::uint64_t bits = 0;
    std::int64_t with_sign = 0;
    std::optional<double> floating;

    explicit Reading(std::string_view bytes) {
        std::memcpy(&bits, bytes.data(), bytes.size());
        const auto unused = 64 - 8 * bytes.size();
        with_sign = static_cast<std::int64_t>(bits << unused) >> unused;
        if (bytes.size() == sizeof(double)) floating = std::bit_cast<double>(bits);
        if (bytes.size() == sizeof(float)) floating = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    }
};

}  // namespace

Finding tensor_overrun(const Witness& witness, const Witnessed& seen) {
    using Kind = Witness::Kind;
    const auto excess = *witness.excess;
    const auto* verb = witness.writes ? "writes" : "reads";
    auto finding = advised(
        rule::buffer_overrun,
        format("{} {} {} {} of {}, {}", seen.kernel, verb,
               counted(excess < 0 ? -static_cast<std::uint64_t>(excess) : excess, "byte"),
               excess < 0 ? "before the start" : "past the end", witness.memory,
               witness.array ? witness.array->type_and_shape() : format("which has {}", witness.other)),
        format("For example, {} {} byte {} of its {}.", to_text(witness.thread), verb, witness.value, witness.other),
        overrun_fix(witness, seen));
    if (witness.kind == Kind::buffer_overrun) return finding;
    finding.notes.emplace_back(witness.kind == Kind::padding_read
                                   ? "Those bytes are the pool's padding, and their value was not seen to go anywhere. "
                                     "With another size or allocator, the read may fault."
                                   : "That address lies in another tensor.");
    return finding;
}

Finding wrong_element_type(const Witness& witness, const Witnessed& seen) {
    const auto& array = *witness.array;
    const auto type = to_text(witness.element);
    return advised(
        rule::argument_type, format("{} takes {}, for an array of {}", seen.kernel, with_type(array), type),
        format("It calculates with as many elements as the array has, but with {} for each. Nothing converts them.",
               witness.element.bytes == array.type.bytes ? "another kind of number"
                                                         : counted(witness.element.bytes, "byte")),
        format("Convert {} to {} first, or give the kernel's parameter the array's type.", array.label, type));
}

Finding wrong_layout(const Witness& witness, const Witnessed& seen) {
    const auto& array = *witness.array;
    const auto& other = witness.other_array;
    const auto fix = format("Pass a contiguous copy of {}, or give the kernel its strides.", array.label);
    if (!other) {
        return advised(rule::tensor_layout,
                       format("{} walks {}, as if it were dense, but its strides are {}", seen.kernel, with_type(array),
                              array.strides()),
                       format("For example, {} {} at byte {} from its start, where it has no element.",
                              to_text(witness.thread), witness.writes ? "writes" : "reads", witness.value),
                       fix);
    }
    return advised(rule::tensor_layout,
                   format("{} walks {}, just as it walks {}, but their strides are {} and {}", seen.kernel,
                          with_type(array), other->label, array.strides(), other->strides()),
                   "The two have one shape. But the same offset stands for another element in each, so the elements "
                   "change places.",
                   fix);
}

std::optional<Finding> wrong_scalar(const GivenScalar& given, NumberKind read_as, std::string_view bytes,
                                    std::string_view kernel) {
    double value = 0;
    const auto& digits = given.value;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc{}) return std::nullopt;
    const Reading read{bytes};
    const bool fits_integer = whole_number<std::uint64_t>(digits) == read.bits ||
                              whole_number<std::int64_t>(digits) == read.with_sign || (value == 0 && read.bits == 0);
    // Half precision is not looked at.
    const bool fits_float =
        !read.floating || *read.floating == value || (std::isnan(*read.floating) && std::isnan(value));
    const bool may_be_float = read_as == NumberKind::floating ||
                              (read_as == NumberKind::unknown && (read.floating || given.type_name == "float16"));
    if ((read_as != NumberKind::floating && fits_integer) || (may_be_float && fits_float)) return std::nullopt;

    const bool is_whole = digits.find_first_not_of("-0123456789") == std::string::npos;
    const bool is_float =
        read.floating && (read_as == NumberKind::floating || (read_as == NumberKind::unknown && !is_whole));
    const auto type =
        to_text(NumberType{is_float ? NumberKind::floating : NumberKind::integer, to_dimension(bytes.size())});
    const auto message = format("{} reads {} as the {} {}, but was given ", kernel, given.label, type,
                                is_float ? format("{:g}", *read.floating) : format("{}", read.with_sign));
    if (given.type_name == "array")
        return advised(rule::argument_type, message + "an array", "An array is passed as its address.",
                       format("Pass its value, as in cupy.{}(array.item()).", type));
    const bool is_too_large = is_whole && !is_float && given.bytes > bytes.size();
    return advised(rule::argument_type, message + format("the {} {}", given.type_name, digits),
                   format("A scalar is passed as its bytes, and nothing converts it: here {} for a parameter of {}.",
                          counted(given.bytes, "byte"), bytes.size()),
                   is_too_large ? "The value does not fit. Give the parameter the type long long."
                                : format("Pass cupy.{}({}).", type, digits));
}

}  // namespace launchcheck
