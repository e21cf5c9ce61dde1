#include "code/traits.h"

#include <algorithm>
#include <set>
#include <string>

#include "binary/ptx_tokens.h"

namespace launchcheck {
namespace {

// Takes away the functions that nothing calls, until only cycles and their callees are left.
bool has_call_cycle(const ptx::Program& program) {
    std::vector<std::size_t> callers(program.functions.size());
    const auto each_callee = [&](std::size_t function, const auto& visit) {
        for (auto i = program.functions[function].first; i < program.functions[function].end; ++i) {
            if (program.code[i].op == ptx::Op::call) visit(program.code[i].target);
        }
    };
    for (std::size_t i = 0; i < callers.size(); ++i) each_callee(i, [&](std::size_t callee) { ++callers[callee]; });
    std::vector<std::size_t> taken;
    for (std::size_t i = 0; i < callers.size(); ++i) {
        if (callers[i] == 0) taken.push_back(i);
    }
    for (std::size_t i = 0; i < taken.size(); ++i) {
        each_callee(taken[i], [&](std::size_t callee) {
            if (--callers[callee] == 0) taken.push_back(callee);
        });
    }
    return taken.size() < callers.size();
}

}  // namespace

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

FlowTraits flow_traits(const ptx::Program& program) {
    using namespace ptx;
    FlowTraits traits{.recurses = has_call_cycle(program)};
    for (const auto& block : program.blocks) {
        for (const auto& each : program.code_of(block)) {
            const bool reads = each.op == Op::load || each.op == Op::atomic;
            const bool is_global = each.space == Space::global || each.space == Space::generic;
            if (block.loop != nowhere && reads && is_global && each.is_strong && !each.is_data) traits.polls = true;
            if (each.op == Op::mbarrier_expect) traits.awaits_bytes = true;
        }
    }
    return traits;
}

}  // namespace launchcheck
