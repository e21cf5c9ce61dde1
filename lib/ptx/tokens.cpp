#include "ptx/tokens.h"

#include <bit>

#include "model/text.h"

namespace launchcheck::ptx {

Type type_named(std::string_view name) {
    if (name == "pred") return {1};
    if (name == "f16" || name == "bf16") return {16, false, true, true};
    if (name == "f16x2" || name == "bf16x2" || name == "tf32") return {32, false, true, true};
    if (name.empty() || std::string_view{"bsuf"}.find(name[0]) == std::string_view::npos) return {};
    const auto bits = whole_number<std::uint8_t>(name.substr(1)).value_or(0);
    return {bits >= 8 && std::has_single_bit(bits) ? bits : std::uint8_t{0}, name[0] == 's', name[0] == 'f'};
}

std::optional<std::uint64_t> number_in(std::string_view token) {
    if (token.ends_with('U')) token.remove_suffix(1);
    if (token.size() > 2 && token[0] == '0' && std::string_view{"xXfFdD"}.find(token[1]) != std::string_view::npos)
        return whole_number<std::uint64_t>(token.substr(2), 16);
    return whole_number<std::uint64_t>(token, token.starts_with('0') ? 8 : 10);
}

}  // namespace launchcheck::ptx
