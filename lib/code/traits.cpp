#include "code/traits.h"

#include <set>
#include <string>

#include "binary/ptx_tokens.h"

namespace launchcheck {

TraitsBySymbol ptx_traits(std::string_view ptx) {
    TraitsBySymbol all;
    PtxTokens tokens{ptx};
    std::set<std::string_view> dynamic_arrays;
    CodeTraits* traits = nullptr;  // Those of the kernel that the tokens are in.
    int depth = 0;
    for (auto token = tokens.next(); !token.empty(); token = tokens.next()) {
        if (token == ".entry") traits = &all[std::string{tokens.next()}];
        if (token == "{") ++depth;
        if (token == ".func" || (token == "}" && --depth == 0)) traits = nullptr;
        if (token == ".extern" && tokens.accept(".shared")) {
            for (auto word = tokens.next(); !word.empty() && word != ";"; word = tokens.next()) {
                if (tokens.accept("[")) dynamic_arrays.insert(word);
            }
        }
        if (!traits) continue;
        if (token == "trap") traits->traps = true;
        if (token == "__assertfail") traits->asserts = true;
        if (token == "griddepcontrol.launch_dependents") traits->starts_dependents = true;
        if (dynamic_arrays.contains(token)) traits->uses_dynamic_shared = true;
    }
    return all;
}

}  // namespace launchcheck
