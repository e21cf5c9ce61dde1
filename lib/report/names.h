#pragma once

// What values are called in every format.

#include <array>
#include <string>
#include <string_view>

#include "model/finding.h"

namespace launchcheck {

inline constexpr std::array<std::string_view, 3> severity_names{"note", "warning", "error"};
inline constexpr std::array<std::string_view, 5> unit_names{"threads", "blocks", "clusters", "bytes", "registers"};

inline constexpr std::array<std::string_view, 3> runs_names{"native", "jit", "no"};

inline std::string_view name_of(Severity severity) { return severity_names.at(static_cast<std::size_t>(severity)); }
inline std::string_view name_of(Unit unit) { return unit_names.at(static_cast<std::size_t>(unit)); }

// "SIGSEGV".
std::string signal_name(int signal);
std::optional<int> signal_named(std::string_view name);

}  // namespace launchcheck
