// What a PTX module declares outside its functions. The views are of its text.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "binary/ptx_tokens.h"
#include "dryrun/program.h"

namespace launchcheck::ptx {

struct Outline {
    std::map<std::string_view, std::string_view> functions;  // Each from after .entry or .func to the end of its body.
    std::map<std::string_view, std::optional<std::uint64_t>> shared;
    std::map<std::uint32_t, std::string> files;
};

// Throws InputError.
Outline outline_of(std::string_view ptx);

struct Declaration {
    std::string_view name;
    std::optional<std::uint64_t> size;  // An array of no stated length has none.
    bool is_range = false;              // As in %r<9>.
};

// The variables of one statement, from after its state space. It stops before what ends the last of them.
std::vector<Declaration> read_declarations(PtxTokens& tokens, bool only_one = false);

}  // namespace launchcheck::ptx
