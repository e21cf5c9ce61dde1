// What the names in a kernel's PTX stand for, and which source line each instruction has.

#pragma once

#include <algorithm>
#include <array>
#include <unordered_map>

#include "model/device.h"
#include "model/input.h"
#include "model/libraries.h"
#include "model/symbol.h"
#include "ptx/module.h"

namespace launchcheck::ptx {

inline std::optional<Special> special_named(std::string_view name) {
    using enum Special::Kind;
    static constexpr auto names =
        std::to_array<std::pair<std::string_view, Special::Kind>>({{"%tid.", thread},
                                                                   {"%ctaid.", block},
                                                                   {"%ntid.", block_size},
                                                                   {"%nctaid.", grid_size},
                                                                   {"%clusterid.", cluster},
                                                                   {"%nclusterid.", clusters},
                                                                   {"%cluster_ctaid.", block_in_cluster},
                                                                   {"%cluster_nctaid.", cluster_size},
                                                                   {"%laneid", lane},
                                                                   {"%lanemask_eq", lanes_equal},
                                                                   {"%lanemask_lt", lanes_below},
                                                                   {"%lanemask_le", lanes_up_to},
                                                                   {"%lanemask_gt", lanes_above},
                                                                   {"%lanemask_ge", lanes_from},
                                                                   {"%cluster_ctarank", rank},
                                                                   {"%cluster_nctarank", ranks},
                                                                   {"%dynamic_smem_size", dynamic_shared}});
    const bool has_axis = name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z");
    const auto* found =
        std::ranges::find(names, name.substr(0, name.size() - (has_axis ? 1 : 0)), &decltype(names)::value_type::first);
    if (found == names.end()) return std::nullopt;
    return Special{found->second, has_axis ? axes[name.back() - 'x'] : Axis::x};
}

// Gives a program its registers, constants and variables, as its functions name them.
class Symbols {
public:
    Symbols(const Outline& outline, Program& program) : outline_{outline}, program_{program} {}

    void open_scope() { scopes_.push_back(declared_.size()); }
    void close_scope() {
        for (; declared_.size() > scopes_.back(); declared_.pop_back()) declared_.back()->pop_back();
        scopes_.pop_back();
    }

    void declare(std::string_view name, Operand operand) { add(names_, name, operand, 0); }

    void declare_register(const Declaration& declaration) {
        const auto count = std::max<std::uint64_t>(declaration.range.value_or(1), 1);
        if (count > most_registers || program_.registers + count > most_registers)
            throw InputError{"the kernel's PTX has too many registers"};
        add(declaration.range ? ranges_ : names_, declaration.name, new_register(declaration.type.bits), count);
        program_.registers += to_dimension(count - 1);
    }

    void declare_variable(Space space, const Declaration& declaration) {
        declare(declaration.name, add_variable(space, declaration));
    }

    // A name that we do not know gives a constant with no value.
    Operand named(std::string_view name) {
        if (name[0] >= '0' && name[0] <= '9') {
            const auto value = number_in(name);
            return value ? number(*value) : unknown_;
        }
        if (const auto operand = in_scope(name)) return *operand;
        if (name == "WARP_SZ") return number(warp_size);
        auto [entry, is_new] = of_module_.try_emplace(name);
        if (is_new) entry->second = in_module(name);
        return entry->second;
    }

    Operand number(Bits value) {
        auto [entry, is_new] = numbers_.try_emplace(value);
        if (is_new) entry->second = add_constant({value});
        return entry->second;
    }

    Operand address(std::uint32_t variable, Bits offset = 0) { return add_constant({offset, variable}); }

    Operand new_register(std::uint8_t bits) { return {program_.registers++, Operand::Kind::rewritten, false, bits}; }

private:
    // No compiler comes near these two, which keep damaged PTX from filling the memory.
    static constexpr std::uint64_t most_registers = 1 << 20;
    static constexpr std::size_t most_variables = 30000;

    struct Meaning {
        Operand operand;  // For a range, its first register.
        std::uint64_t count = 0;
        std::size_t depth = 0;
    };
    using Meanings = std::unordered_map<std::string_view, std::vector<Meaning>>;  // The innermost is the last.

    void add(Meanings& meanings, std::string_view name, Operand operand, std::uint64_t count) {
        declared_.push_back(&meanings[name]);
        declared_.back()->push_back({operand, count, scopes_.size()});
    }

    Operand add_constant(const Constant& constant) {
        program_.constants.push_back(constant);
        return {to_dimension(program_.constants.size() - 1), Operand::Kind::constant};
    }

    // A function's own array has the function's name in its symbol.
    Operand add_variable(Space space, const Declaration& declaration) {
        const bool is_dynamic = space == Space::shared && !declaration.size;
        if (is_dynamic && dynamic_shared_) return *dynamic_shared_;
        if (program_.variables.size() == most_variables) throw InputError{"the kernel's PTX has too many variables"};
        const auto name = space == Space::passed ? "" : demangled(std::string{declaration.name});
        program_.variables.push_back({space, name.substr(name.rfind(':') + 1), declaration.size, declaration.alignment,
                                      std::string{declaration.name}});
        const auto operand = address(to_dimension(program_.variables.size() - 1));
        if (is_dynamic) dynamic_shared_ = operand;
        return operand;
    }

    std::optional<Operand> in_scope(std::string_view name) const {
        const auto named = names_.find(name);
        const auto* exact = named == names_.end() || named->second.empty() ? nullptr : &named->second.back();
        auto stem = name;
        while (!stem.empty() && stem.back() >= '0' && stem.back() <= '9') stem.remove_suffix(1);
        const auto index = whole_number<std::uint32_t>(name.substr(stem.size()));
        if (const auto ranges = index ? ranges_.find(stem) : ranges_.end(); ranges != ranges_.end()) {
            const auto range = std::find_if(ranges->second.rbegin(), ranges->second.rend(), [&](const auto& each) {
                return *index < each.count && (!exact || exact->depth < each.depth);
            });
            if (range != ranges->second.rend()) {
                auto operand = range->operand;
                operand.index += *index;
                return operand;
            }
        }
        return exact ? std::optional{exact->operand} : std::nullopt;
    }

    Operand in_module(std::string_view name) {
        if (const auto found = outline_.variables.find(name); found != outline_.variables.end())
            return add_variable(found->second.first, found->second.second);
        auto special = special_named(name);
        const bool is_index = special && special->kind <= Special::Kind::grid_size;
        if (name.starts_with('%') && !is_index) program_.axis_use.has_other_identity = true;
        if (name.starts_with("%envreg") || name.starts_with("%reserved_smem"))
            return add_constant({.is_workspace = true});
        if (name.starts_with("%clock") || name.starts_with("%globaltimer")) return add_constant({.is_clock = true});
        if (!special) return unknown_;
        special->operand = new_register(32);
        program_.specials.push_back(*special);
        return special->operand;
    }

    const Outline& outline_;
    Program& program_;
    Meanings names_;
    Meanings ranges_;
    std::vector<std::vector<Meaning>*> declared_;
    std::vector<std::size_t> scopes_;
    std::unordered_map<std::string_view, Operand> of_module_;
    std::unordered_map<Bits, Operand> numbers_;
    std::optional<Operand> dynamic_shared_;
    const Operand unknown_ = add_constant({});
};

// Follows the .loc directives. Code that was inlined from a library's header gets the line that called it.
class SourceLines {
public:
    explicit SourceLines(const std::map<std::uint32_t, std::string>& files) {
        for (const auto& [index, path] : files) {
            if (is_library_header(path)) library_files_.push_back(index);
        }
    }

    void begin_function() { current_ = {}; }

    // From after ".loc". The directive may go on with ", function_name LABEL, inlined_at FILE LINE COLUMN". That
    // caller's own directive came before.
    void read(PtxTokens& tokens) {
        const auto position = read_position(tokens);
        auto location = plain(position);
        while (tokens.accept(",")) {
            if (tokens.next() != "inlined_at") {
                tokens.next();
                if (tokens.accept("+")) tokens.next();
                continue;
            }
            const auto caller = read_position(tokens);
            const auto found = latest_.find(caller);
            const auto call = found == latest_.end() ? plain(caller) : found->second;
            if (!location.is_users || location.line == 0) {
                location = call;
            } else if (call.is_users) {
                location.callers_file = call.file;
                location.callers_line = call.line;
            }
        }
        if (location == plain(position)) {
            latest_.erase(position);
        } else {
            latest_[position] = location;
        }
        if (location.line != 0) current_ = location;
    }

    // The index of the current line in `locations`.
    std::uint32_t current(std::vector<Location>& locations) const {
        if (locations.empty() || locations.back() != current_) locations.push_back(current_);
        return to_dimension(locations.size() - 1);
    }

private:
    using Position = std::array<std::uint32_t, 3>;  // A file, a line and a column.

    static Position read_position(PtxTokens& tokens) {
        Position position{};
        for (auto& part : position) part = to_dimension(number_in(tokens.next()).value_or(0));
        return position;
    }

    Location plain(const Position& position) const {
        return {position[0], position[1], !std::ranges::binary_search(library_files_, position[0])};
    }

    std::vector<std::uint32_t> library_files_;
    std::map<Position, Location> latest_;
    Location current_;
};

}  // namespace launchcheck::ptx
