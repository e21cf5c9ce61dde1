#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/kernel.h"
#include "model/target.h"
#include "ptx/program.h"
#include "ptx/tokens.h"

namespace launchcheck::ptx {

// What a PTX module declares outside its functions. The views are of its text.

struct Declaration {
    std::string_view name;
    std::optional<std::uint64_t> size;   // An array of no stated length has none.
    std::optional<std::uint64_t> range;  // The 9 of %r<9>.
    std::uint64_t alignment = 1;
    Type type;
};

struct Outline {
    std::map<std::string_view, std::string_view> functions;  // Each from after .entry or .func to the end of its body.
    std::map<std::string_view, std::pair<Space, Declaration>> variables;
    std::map<std::uint32_t, std::string> files;
    std::optional<Target> target;
    std::string_view text;
    std::shared_ptr<const std::string> owner;  // Of the text, if the outline is to keep that.
};

// Throws InputError.
Outline outline_of(std::string_view ptx);

// The variables of one statement, from after its state space. It stops before what ends the last of them.
std::vector<Declaration> read_declarations(PtxTokens& tokens, bool only_one = false);

}  // namespace launchcheck::ptx

namespace launchcheck {

// Nothing, if the text does not begin as PTX does, with .version and .target.
std::optional<Target> ptx_target(std::string_view ptx);

std::optional<PtxVersion> ptx_version(std::string_view ptx);

// What each entry declares. Registers and shared memory are settled only when PTX is compiled, so they are unknown.
std::vector<Kernel> ptx_kernels(std::string_view ptx);

// Of each kernel of a module, from one scan of its text.
TraitsBySymbol ptx_traits(std::string_view ptx);

FlowTraits flow_traits(const ptx::Program& program);

}  // namespace launchcheck
