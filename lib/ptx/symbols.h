#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/module.h"
#include "ptx/program.h"
#include "ptx/tokens.h"

namespace launchcheck::ptx {

// What the names in a kernel's PTX stand for.

// Gives a program its registers, constants and variables, as its functions name them.
class Symbols {
public:
    Symbols(const Outline& outline, Program& program);

    void open_scope() { scopes_.push_back(declared_.size()); }
    void close_scope();

    void declare_register(const Declaration& declaration);
    void declare_variable(Space space, const Declaration& declaration);
    void declare(std::string_view name, Operand operand);

    // A name that we do not know gives a constant with no value.
    Operand named(std::string_view name);
    Operand number(Bits value);
    Operand address(std::uint32_t variable, Bits offset = 0);
    Operand new_register(std::uint8_t bits);

private:
    struct Meaning {
        Operand operand;  // For a range, its first register.
        std::uint64_t count = 0;
        std::size_t depth = 0;
    };
    using Meanings = std::unordered_map<std::string_view, std::vector<Meaning>>;  // The innermost is the last.

    void add(Meanings& meanings, std::string_view name, Operand operand, std::uint64_t count);
    std::optional<Operand> in_scope(std::string_view name) const;
    Operand in_module(std::string_view name);
    Operand add_variable(Space space, const Declaration& declaration);
    Operand add_constant(const Constant& constant);

    const Outline& outline_;
    Program& program_;
    Meanings names_;
    Meanings ranges_;
    std::vector<std::vector<Meaning>*> declared_;
    std::vector<std::size_t> scopes_;
    std::unordered_map<std::string_view, Operand> of_module_;
    std::unordered_map<Bits, Operand> numbers_;
    std::optional<Operand> dynamic_shared_;
    Operand unknown_;
};

// Follows the .loc directives. Code that was inlined from a library's header gets the line that called it.
class SourceLines {
public:
    explicit SourceLines(const std::map<std::uint32_t, std::string>& files);

    void begin_function() { current_ = {}; }

    // From after ".loc".
    void read(PtxTokens& tokens);

    // Its index in `locations`.
    std::uint32_t current(std::vector<Location>& locations) const;

private:
    using Position = std::array<std::uint32_t, 3>;  // A file, a line and a column.

    Location plain(const Position& position) const;

    std::vector<std::uint32_t> library_files_;
    std::map<Position, Location> latest_;
    Location current_;
};

}  // namespace launchcheck::ptx
