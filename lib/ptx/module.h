// A PTX module's outline: where its functions lie, and what it declares outside them. One scan makes it, and skips the
// functions' bodies. All else is then read from the text of a single function.

#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/kernel.h"
#include "model/target.h"
#include "ptx/program.h"

namespace launchcheck {

// Nothing, if the text does not begin as PTX does, with .version and .target.
std::optional<Target> ptx_target(std::string_view ptx);
std::optional<PtxVersion> ptx_version(std::string_view ptx);

FlowTraits flow_traits(const ptx::Program& program);

}  // namespace launchcheck

namespace launchcheck::ptx {

struct Declaration {
    std::string_view name;
    std::optional<std::uint64_t> size;   // An array of no stated length has none.
    std::optional<std::uint64_t> range;  // The 9 of %r<9>.
    std::uint64_t alignment = 1;
    Type type;
};

// The views are of the module's text.
struct Outline {
    std::map<std::string_view, std::string_view> functions;  // Each from after .entry or .func to the end of its body.
    std::vector<std::string_view> kernels;                   // The names of the entries, in the module's order.
    std::set<std::string_view> sorted_kernels;
    std::map<std::string_view, std::pair<Space, Declaration>> variables;
    std::map<std::uint32_t, std::string> files;
    std::optional<Target> target;
    std::optional<PtxVersion> version;  // Kept, since to read it searches all of the text for its end.
    std::string_view text;
    std::shared_ptr<const std::string> owner;  // Of the text, if the outline is to keep the text alive.

    bool has_kernel(std::string_view symbol) const { return sorted_kernels.contains(symbol); }
};

// Throws InputError.
Outline outline_of(std::string_view ptx);

// What one of the outline's kernels declares. Registers and shared memory are settled only when PTX is compiled, so
// they are unknown. Throws InputError.
Kernel declared_kernel(const Outline& outline, std::string_view symbol);

CodeTraits traits_of(const Outline& outline, std::string_view symbol);

// The variables of one statement, from after its state space. Reading stops before what ends the last variable.
std::vector<Declaration> read_declarations(PtxTokens& tokens, bool only_one = false);

}  // namespace launchcheck::ptx
