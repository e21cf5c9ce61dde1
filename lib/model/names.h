#pragma once

// What values are called in every format.

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "model/coverage.h"
#include "model/finding.h"
#include "model/inspection.h"

namespace launchcheck {

// Each in the order of its enumerators.
constexpr std::array<std::string_view, 3> names_for(Severity /*type*/) { return {"note", "warning", "error"}; }
constexpr std::array<std::string_view, 5> names_for(Unit /*type*/) {
    return {"threads", "blocks", "clusters", "bytes", "registers"};
}
constexpr std::array<std::string_view, 4> names_for(Runs /*type*/) { return {"native", "jit", "no", "unknown"}; }
constexpr std::array<std::string_view, 4> names_for(Checked /*type*/) { return {"followed", "gpu", "partly", "no"}; }

template <class Enum>
std::string_view name_of(Enum value) {
    return names_for(value).at(static_cast<std::size_t>(value));
}

template <class Enum>
std::optional<Enum> value_named(std::string_view name) {
    const auto names = names_for(Enum{});
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? std::nullopt : std::optional{static_cast<Enum>(found - names.begin())};
}

// "SIGSEGV".
std::string signal_name(int signal);
std::optional<int> signal_named(std::string_view name);

}  // namespace launchcheck
