#pragma once

#include <optional>
#include <string>

#include "code/outline.h"

namespace launchcheck::ptx {

inline constexpr std::size_t most_instructions = 200000;

// Nothing, if the module has no such kernel. Throws InputError for PTX that is damaged, or too long.
std::optional<Program> parse_kernel(const Outline& outline, const std::string& symbol);

}  // namespace launchcheck::ptx
