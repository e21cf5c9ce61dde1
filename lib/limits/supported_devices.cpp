#include "limits/supported_devices.h"

#include "limits/check.h"
#include "limits/effective.h"
#include "limits/images.h"
#include "limits/occupancy.h"
#include "model/symbol.h"

namespace launchcheck {
namespace {

bool is_empty(const Module& module) {
    constexpr std::uint64_t largest_empty = 8192;  // A larger module has kernels, and need not be unpacked.
    if (module.empty()) return true;
    const auto& largest = *std::ranges::max_element(module, {}, &Code::size);
    return largest.size() <= largest_empty && std::ranges::all_of(module, [](const Code& code) {
               return code.target.is_readable() && kernels_of(code).empty();
           });
}

// A library such as cuBLAS holds modules for different GPUs, and picks among them at run time. Then two modules
// have no target in common. In any other file, every module is there to be used.
bool picks_among(const std::vector<Module>& modules) {
    constexpr std::size_t most_compared = 1024;  // The comparison takes quadratic time.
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

// By symbol: each module of a program that uses a template has its own copy of it.
std::map<std::string, Kernel> kernels_for(const std::vector<Module>& modules, ComputeCapability device) {
    std::map<std::string, Kernel> kernels;
    for (const auto& module : modules) {
        const auto* code = code_for(module, device);
        if (!code) continue;
        for (const auto& kernel : kernels_of(*code)) kernels.emplace(kernel.symbol, kernel);
    }
    return kernels;
}

bool goes_by(const Kernel& kernel, std::string_view wanted) {
    const auto full = demangled(kernel.symbol);
    if (wanted == qualified_name(full) || wanted == base_name(full)) return true;
    const auto plain = [](std::string_view name) {
        return replaced(name.substr(name.starts_with("void ") ? 5 : 0), " ", "");
    };
    return plain(full) == plain(wanted) || plain(full).starts_with(plain(wanted) + "(");
}

std::string some_names(const std::vector<const Kernel*>& kernels) {
    constexpr std::size_t shown = 8;
    constexpr std::size_t width = 80;
    std::vector<std::string> names;
    for (std::size_t i = 0; i < std::min(shown, kernels.size()); ++i) {
        // Each must do for --kernel, so a long signature gives way to its symbol and is not shortened.
        const auto signature = demangled(kernels[i]->symbol);
        names.push_back(signature.size() <= width ? signature : kernels[i]->symbol);
    }
    if (kernels.size() > shown) names.push_back(format("{} more", kernels.size() - shown));
    return listed(names);
}

std::string why_no_kernels(const std::vector<Module>& modules, ComputeCapability device) {
    std::set<Target> targets;
    for (const auto& module : modules) {
        for (const auto& code : module) targets.insert(code.target);
    }
    std::vector<std::string> names;
    for (const auto& target : targets) {
        if (!target.is_readable()) return format("its kernels cannot be read: it holds {}", target.name());
        if (!target.runs_on(device)) names.push_back(target.name());
    }
    if (names.empty()) return "it holds no kernels";
    return format("it holds no kernel that runs on {}, only code for {}", architecture_name(device), listed(names));
}

// How much the program would opt in to there is not known, so it is given all that it can have.
KernelElsewhere with_envelope(Kernel kernel, const Kernel& live, const Device& other, bool is_whole) {
    kernel.max_dynamic_shared = largest_dynamic_shared(kernel, other);
    kernel.non_portable_cluster = live.non_portable_cluster;
    return {kernel, envelope_of(kernel, other), is_whole};
}

void make_warning(Finding& finding, const Device& other) {
    finding.severity = Severity::warning;
    finding.on_other_device = true;
    finding.message.insert(0, format("on {}, ", other.name.empty() ? to_text(other) : other.name));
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

ModulesOnDevice modules_on(const std::vector<Module>& modules, ComputeCapability device,
                           std::optional<PtxVersion> newest_ptx) {
    ModulesOnDevice result;
    std::size_t native = 0;
    std::size_t unknown = 0;
    for (const auto& module : modules) {
        const auto* code = code_for(module, device);
        if (code && !code->target.is_ptx()) ++native;
        if (code && !(newest_ptx && code->ptx_version > newest_ptx)) continue;
        if (std::ranges::all_of(module, [](const Code& each) { return each.target.is_readable(); })) {
            result.left_out.push_back(module);
        } else if (std::ranges::none_of(module, [&](const Code& each) {
                       return !each.target.is_readable() && each.target.runs_on(device);
                   })) {
            ++unknown;
        }
    }
    const auto needed = picks_among(modules) ? 1 : modules.size();
    const auto not_refused = modules.size() - result.left_out.size();
    result.support = {.runs = native >= needed                  ? Runs::natively
                              : not_refused - unknown >= needed ? Runs::by_jit
                              : not_refused >= needed           ? Runs::unknown
                                                                : Runs::not_at_all,
                      .modules = to_dimension(modules.size()),
                      .modules_left_out = to_dimension(result.left_out.size())};
    return result;
}

Kernel named_kernel(Bytes image, std::string_view name, ComputeCapability device) {
    const auto modules = modules_of(image);
    const auto kernels = kernels_for(modules, device);
    if (kernels.empty()) throw InputError{why_no_kernels(modules, device)};
    if (const auto exact = kernels.find(std::string{name}); exact != kernels.end()) return exact->second;

    std::vector<const Kernel*> all;
    std::vector<const Kernel*> matches;
    for (const auto& [symbol, kernel] : kernels) {
        all.push_back(&kernel);
        if (name.empty() || goes_by(kernel, name)) matches.push_back(&kernel);
    }
    if (matches.size() == 1) return *matches.front();
    if (matches.empty()) throw InputError{format("no kernel is called '{}'; it holds {}", name, some_names(all))};
    throw InputError{format("{} kernels fit; choose one with --kernel: {}", matches.size(), some_names(matches))};
}

void add_declarations(Kernel& kernel, const Kernel& declared) {
    kernel.image_read = true;
    if (!kernel.launch_bounds) kernel.launch_bounds = declared.launch_bounds;
    if (!kernel.parameters) kernel.parameters = declared.parameters;
    kernel.barriers = declared.barriers;
    kernel.required_block = declared.required_block;
    kernel.max_cluster_blocks = declared.max_cluster_blocks;
    kernel.grid_counts_clusters = declared.grid_counts_clusters;
}

std::optional<std::uint32_t> implied_launch_bounds(const Kernel& kernel, const Device& device,
                                                   std::uint32_t max_threads) {
    const auto by_registers = largest_block_for_registers(device, kernel.registers.value_or(0));
    return max_threads < by_registers ? std::optional{max_threads} : std::nullopt;
}

KernelElsewhere kernel_elsewhere(const Kernel& live, const Device& other) {
    return with_envelope({.symbol = live.symbol, .static_shared = live.static_shared}, live, other, false);
}

KernelElsewhere kernel_elsewhere(const Kernel& live, ImageCode& image, const Device& other) {
    auto there = kernel_elsewhere(live, other);
    // Compilers that run inside a program give a bare cubin or PTX, for the GPU that they find.
    if (!starts_fatbin(image.bytes())) return there;
    const auto& modules = image.modules();
    if (modules_on(modules, other.compute_capability, {}).left_out.size() == modules.size()) {
        there.only_holds = holdings_of(modules);
        return there;
    }
    auto declared = image.declared(live.symbol, other.compute_capability);
    if (!declared) return there;
    if (!declared->static_shared) declared->static_shared = live.static_shared;
    return with_envelope(*declared, live, other, declared->registers.has_value());
}

std::vector<Finding> findings_elsewhere(Launch launch, const KernelElsewhere& there, const Device& other) {
    launch.cooperative = launch.cooperative && there.is_whole;
    auto judgement = judge({launch, there.kernel, other});
    if (!judgement.refusal) return {};
    // A warning on the other GPU is a warning on this one too, so it has been reported.
    std::erase_if(judgement.findings, [](const Finding& finding) { return finding.severity != Severity::error; });
    for (auto& finding : judgement.findings) {
        make_warning(finding, other);
        finding.notes.push_back(
            format("The launch ran here. There it would get {}, unless the program adapts it to its GPU.",
                   error_name({*judgement.refusal})));
    }
    return std::move(judgement.findings);
}

Finding no_code_elsewhere(const std::string& library, const Holdings& holdings, const Device& other) {
    auto finding = image_finding({library, holdings, other.compute_capability, to_text(other)},
                                 CudaError{error::no_binary_for_gpu});
    make_warning(finding, other);
    return finding;
}

}  // namespace launchcheck
