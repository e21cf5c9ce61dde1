#include "settings/values.h"

#include <optional>

#include "model/number.h"

namespace launchcheck {
namespace {

std::optional<std::uint64_t> number_in(std::string_view typed) {
    typed = trimmed(typed);
    return typed.starts_with("0x") ? whole_number<std::uint64_t>(typed.substr(2), 16)
                                   : whole_number<std::uint64_t>(typed);
}

}  // namespace

std::uint64_t parse_number(std::string_view option, std::string_view typed, std::uint64_t least, std::uint64_t most) {
    const auto value = number_in(typed);
    if (value && *value >= least && *value <= most) return *value;
    throw InputError{text("{} takes a whole number from {} to {}, not '{}'", option, least, most, typed)};
}

std::uint64_t parse_bytes(std::string_view option, std::string_view typed, std::uint64_t most) {
    constexpr std::uint64_t kibibyte = 1024;
    for (const std::string_view unit : {"K", "k", "KB", "KiB"}) {
        if (!typed.ends_with(unit)) continue;
        const auto value = number_in(typed.substr(0, typed.size() - unit.size()));
        if (value && *value <= most / kibibyte) return *value * kibibyte;
    }
    return parse_number(option, typed, 0, most);
}

Dim3 parse_size(std::string_view option, std::string_view typed) {
    auto rest = trimmed(typed);
    if ((rest.starts_with('(') && rest.ends_with(')')) || (rest.starts_with('[') && rest.ends_with(']'))) {
        rest = rest.substr(1, rest.size() - 2);
    }
    // Sizes are decimal here, since 0x10 would be both 16 and 0 by 10.
    Dim3 size;
    for (const auto axis : axes) {
        const auto end = rest.find_first_of(",x");
        const auto part = trimmed(rest.substr(0, end));
        const auto value = number_in(part);
        // "65,536" and "1,024" look like two sizes. The first cannot be told from them, but the second can.
        if (!value || (part.size() > 1 && part.starts_with('0'))) break;
        if (*value != to_dimension(*value)) {
            throw InputError{text("{} has {} along {}, but CUDA's sizes have 32 bits: a program would pass {}", option,
                                  *value, letter(axis), static_cast<std::uint32_t>(*value))};
        }
        size[axis] = to_dimension(*value);
        if (end == std::string_view::npos) return size;
        rest.remove_prefix(end + 1);
    }
    throw InputError{text("{} takes one to three whole numbers, as in 32,32,1, not '{}'", option, typed)};
}

}  // namespace launchcheck
