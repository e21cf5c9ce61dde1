#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/module.h"

namespace launchcheck::ptx {

inline constexpr std::size_t most_instructions = 200000;

// A program as it was written, before its blocks are laid out and its registers shared. The views are of its module.
struct Listing {
    struct Statement {
        std::string_view text;   // From its guard to its ";". Empty for the `ret` that the parser adds to a function.
        bool is_nested = false;  // In braces within the function's body, whose names are their own.
    };

    Program program;
    std::vector<Statement> statements;        // By instruction. One statement may give several.
    std::vector<std::string_view> functions;  // Their names.
};

// These two give nothing if the module has no such kernel. They throw InputError for PTX that is damaged, or too long.
std::optional<Listing> list_kernel(const Outline& outline, const std::string& symbol);
std::optional<Program> parse_kernel(const Outline& outline, const std::string& symbol);

}  // namespace launchcheck::ptx
