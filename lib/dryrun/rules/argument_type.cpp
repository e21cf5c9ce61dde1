// argument-type: a scalar or an array has another type than the kernel takes it for.

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <map>
#include <string>
#include <utility>

#include "dryrun/rules/rules.h"
#include "model/symbol.h"

namespace launchcheck::ptx {
namespace {

// The kernel does arithmetic on as many elements as an array has, but of another size or kind.
class ElementType : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void access(const Access& access) override {
        const auto* array = access.area->array;
        if (!array || array->is_compiled_for || !access.actor.is_sure()) return;
        const auto& instruction = scene.program.code[access.actor.instruction];
        const NumberType type{instruction.number, instruction.form.type.bits / 8U};
        auto& use = uses_.try_emplace(array, Uses{{NumberKind::unknown, type.bytes}}).first->second;
        if (type.kind != NumberKind::unknown && !use.first) {
            use.first = witness_of(access, first_of(access.actor.lanes));
            use.type.kind = type.kind;
        }
        use.is_mixed = use.is_mixed || (type != use.type && type != NumberType{NumberKind::unknown, use.type.bytes});
        for_each_lane(access.actor.lanes, [&](unsigned lane) {
            const auto offset = static_cast<std::int64_t>(access.area->base + access.offsets[lane] - array->address);
            use.end = std::max(use.end, offset + access.bytes);
            use.splits_elements = use.splits_elements || offset % array->type.bytes != 0;
        });
    }

    void conclude(std::uint64_t /*most_steps*/) override {
        for (const auto& [array, use] : uses_) {
            if (mistake || !use.first || use.is_mixed || !differs(*array, use) || !has_as_many(*array, use)) continue;
            const auto type = to_text(use.type);
            report(*use.first,
                   advised(rule::argument_type,
                           format("{} takes {}, {}, for an array of {}", base_name(scene.kernel), array->label,
                                  array->type_and_shape(), type),
                           format("It calculates with as many elements as the array has, but with {} for each. Nothing "
                                  "converts them.",
                                  use.type.bytes == array->type.bytes ? "another kind of number"
                                                                      : counted(use.type.bytes, "byte")),
                           format("Convert {} to {} first, or give the kernel's parameter the array's type.",
                                  array->label, type)));
        }
    }

private:
    struct Uses {
        NumberType type;
        std::optional<Witness> first;  // With arithmetic.
        std::int64_t end = 0;          // In bytes from the array's start.
        bool is_mixed = false;
        bool splits_elements = false;
    };

    // A compiler loads only that half of a number which it needs. Small numbers come in too many formats to tell.
    static bool differs(const GivenArray& array, const Uses& use) {
        if (use.type.bytes != array.type.bytes) return use.type.bytes > array.type.bytes || use.splits_elements;
        return array.type.bytes >= 4 && array.type.kind != NumberKind::unknown && use.type.kind != array.type.kind;
    }

    // In a loop over the grid, the last element may fall to a block that was not run. Then an argument must count them.
    bool has_as_many(const GivenArray& array, const Uses& use) const {
        const auto count = array.elements();
        const auto end = static_cast<std::int64_t>(count * use.type.bytes);
        const auto is_count = [&](const Parameter& each) {
            std::uint64_t value = 0;
            if (each.size <= sizeof value && each.offset + each.size <= scene.arguments.size())
                std::memcpy(&value, &scene.arguments[each.offset], each.size);
            return value == count;
        };
        return use.end == end || (scene.program.grid_size_read != 0 && use.end > end / 2 && use.end < end &&
                                  std::ranges::any_of(scene.program.parameters, is_count));
    }

    std::map<const GivenArray*, Uses> uses_;
};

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

// `bytes` are the parameter's, which the kernel reads whole. Nothing, if it may find in them the value that was given.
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

}  // namespace

Rule element_type(Machine& machine) { return std::make_unique<ElementType>(machine); }

std::optional<Finding> wrong_scalars(const Scene& scene, std::span<const GivenScalar> scalars) {
    const auto& program = scene.program;
    std::optional<Finding> first;
    for (const auto& scalar : scalars) {
        if (scalar.index >= program.parameters.size()) break;
        const auto [offset, size] = program.parameters[scalar.index];
        const auto read = program.numbers_read.find(offset);
        if (read == program.numbers_read.end() || read->second.bytes != size || size > sizeof(double) ||
            offset + size > scene.arguments.size())
            continue;
        auto wrong =
            wrong_scalar(scalar, read->second.kind, scene.arguments.substr(offset, size), base_name(scene.kernel));
        if (wrong && first) first->notes.push_back(format("Likewise, {}.", wrong->message));
        if (!first) first = std::move(wrong);
    }
    return first;
}

}  // namespace launchcheck::ptx
