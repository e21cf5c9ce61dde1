#include "check/coverage.h"

#include <algorithm>
#include <set>

namespace launchcheck {
namespace {

bool is_empty(const Module& module) {
    constexpr std::uint64_t largest_empty = 8192;
    if (module.empty()) return true;
    const auto& largest = *std::ranges::max_element(module, {}, &Code::size);
    return largest.size() <= largest_empty && std::ranges::all_of(module, [](const Code& code) {
               return code.target.is_readable() && kernels_of(code).empty();
           });
}

// A library such as cuBLAS holds modules for different GPUs, and picks among them at run time. It shows in two modules
// that have no target in common. In any other file, every module is there to be used.
bool picks_among(const std::vector<Module>& modules) {
    constexpr std::size_t most_compared = 1024;
    std::set<std::set<Target>> builds;
    for (const auto& module : modules) {
        std::set<Target> targets;
        for (const auto& code : module) targets.insert({code.target.capability, code.target.reach});
        if (builds.size() < most_compared) builds.insert(targets);
    }
    return std::ranges::any_of(builds, [&](const auto& one) {
        return std::ranges::any_of(builds, [&](const auto& other) {
            return std::ranges::none_of(one, [&](const Target& target) { return other.contains(target); });
        });
    });
}

}  // namespace

Holdings holdings_of(const std::vector<Module>& modules) {
    Holdings holdings;
    for (const auto& module : modules) {
        for (const auto& code : module) {
            auto& held = holdings[code.target];
            ++held.modules;
            held.ptx_version = std::max(held.ptx_version, code.ptx_version);
        }
    }
    return holdings;
}

std::vector<Module> modules_with_kernels(std::vector<Module> modules) {
    std::erase_if(modules, is_empty);
    // A library may keep LTO-IR to link at run time.
    const auto is_lto = [](const Module& module) { return module.front().target.form == Target::Form::lto_ir; };
    if (!std::ranges::all_of(modules, is_lto)) std::erase_if(modules, is_lto);
    return modules;
}

std::set<std::string> kernels_only_in(const std::vector<Module>& left_out, const std::vector<Module>& modules,
                                      ComputeCapability device) {
    std::set<std::string> symbols;
    for (const auto& module : left_out) {
        for (auto& kernel : kernels_of(*std::ranges::min_element(module, {}, &Code::size)))
            symbols.insert(std::move(kernel.symbol));
    }
    for (const auto& module : modules) {
        const auto* code = symbols.empty() ? nullptr : code_for(module, device);
        if (!code || !code->target.is_readable()) continue;
        for (const auto& kernel : kernels_of(*code)) symbols.erase(kernel.symbol);
    }
    return symbols;
}

Coverage coverage_of(const std::vector<Module>& modules, ComputeCapability device,
                     std::optional<PtxVersion> newest_ptx) {
    Coverage coverage;
    std::size_t native = 0;
    std::size_t unknown = 0;
    for (const auto& module : modules) {
        const auto* code = code_for(module, device);
        if (code && !code->target.is_ptx()) ++native;
        if (code && !(newest_ptx && code->ptx_version > newest_ptx)) continue;
        if (std::ranges::all_of(module, [](const Code& each) { return each.target.is_readable(); })) {
            coverage.left_out.push_back(module);
        } else if (std::ranges::none_of(module, [&](const Code& each) {
                       return !each.target.is_readable() && each.target.runs_on(device);
                   })) {
            ++unknown;
        }
    }
    const auto needed = picks_among(modules) ? 1 : modules.size();
    const auto not_refused = modules.size() - coverage.left_out.size();
    coverage.verdict = {.runs = native >= needed                  ? Runs::natively
                                : not_refused - unknown >= needed ? Runs::by_jit
                                : not_refused >= needed           ? Runs::unknown
                                                                  : Runs::not_at_all,
                        .modules = to_dimension(modules.size()),
                        .modules_left_out = to_dimension(coverage.left_out.size())};
    return coverage;
}

}  // namespace launchcheck
