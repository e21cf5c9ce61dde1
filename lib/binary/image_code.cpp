#include "binary/image_code.h"

#include <algorithm>
#include <utility>

#include "binary/cubin.h"
#include "binary/line_table.h"
#include "ptx/module.h"
#include "ptx/parser.h"

namespace launchcheck {
namespace {

// A later major version may give an instruction that we know another meaning.
constexpr std::uint32_t newest_major_version = 9;

std::unordered_map<std::string, Kernel> by_symbol(const std::vector<Kernel>& kernels) {
    std::unordered_map<std::string, Kernel> result;
    for (const auto& kernel : kernels) result.emplace(kernel.symbol, kernel);
    return result;
}

}  // namespace

ImageCode::Piece& ImageCode::unpacked(const Code& code) {
    auto& piece = pieces_[&code];
    if (piece.ptx) return piece;
    const Unpacked unpacked{code};
    if (code.target.is_ptx()) {
        piece.ptx = std::make_shared<const std::string>(unpacked.bytes().view());
        return piece;
    }
    const Elf cubin{unpacked.bytes()};
    piece.kernels = by_symbol(cubin_kernels(cubin));
    piece.traits = cubin_traits(cubin);
    piece.ptxas_options = cubin_ptxas_options(cubin);
    piece.source_times = source_times(cubin);
    piece.ptx = std::make_shared<const std::string>(code.size() <= largest_code_read ? cubin_ptx(cubin) : "");
    return piece;
}

std::optional<CodeTraits> ImageCode::traits_in(const Code& code, const std::string& symbol) {
    auto& piece = unpacked(code);
    if (!piece.traits) piece.traits = ptx_traits(*piece.ptx);
    const auto found = piece.traits->find(symbol);
    return found == piece.traits->end() ? std::nullopt : std::optional{found->second};
}

std::optional<Kernel> ImageCode::declared(const std::string& symbol, ComputeCapability device) {
    for (const auto& module : modules_) {
        const auto* running = code_for(module, device);
        if (!running) continue;
        auto& piece = unpacked(*running);
        if (!piece.kernels) piece.kernels = by_symbol(ptx_kernels(*piece.ptx));
        if (const auto found = piece.kernels->find(symbol); found != piece.kernels->end()) return found->second;
    }
    return std::nullopt;
}

std::optional<CodeTraits> ImageCode::traits(const std::string& symbol, ComputeCapability device) {
    for (const auto& module : modules_) {
        const auto* running = code_for(module, device);
        if (auto found = running ? traits_in(*running, symbol) : std::nullopt) return found;
    }
    return std::nullopt;
}

std::optional<ptx::Program> ImageCode::program_in(const Code& source, const std::string& symbol) {
    auto& piece = unpacked(source);
    if (!piece.outline) {
        const auto version = ptx_version(*piece.ptx);
        piece.outline = std::make_shared<ptx::Outline>(
            version && version->major <= newest_major_version ? ptx::outline_of(*piece.ptx) : ptx::Outline{});
        piece.outline->owner = piece.ptx;
    }
    return ptx::parse_kernel(*piece.outline, symbol);
}

Reason ImageCode::lack_in(const Code& source, const std::string& symbol) {
    const auto& ptx = *unpacked(source).ptx;
    if (ptx.find(".entry " + symbol + "(") == std::string::npos) return Reason::no_ptx;
    const auto version = ptx_version(ptx);
    return version && version->major > newest_major_version ? Reason::too_new : Reason::unreadable;
}

KernelCode ImageCode::code(const std::string& symbol, ComputeCapability device, std::uint64_t largest) {
    auto lack = Reason::no_ptx;
    try {
        for (const auto& module : modules_) {
            const auto* running = code_for(module, device);
            if (!running) continue;
            const auto* source = source_of_ptx(module, *running, largest);
            if (auto program = source ? program_in(*source, symbol) : std::nullopt) {
                const auto use = program->axis_use;
                auto location = program->beginning;
                static const Piece unread;
                const auto& built = running->size() <= largest ? unpacked(*running) : unread;
                return {.program = std::move(program),
                        .axis_use = use,
                        .location = std::move(location),
                        .outline = unpacked(*source).outline,
                        .ptxas_options = format("{} {}", source->ptxas_options, built.ptxas_options),
                        .source_times = built.source_times};
            }
            const bool is_too_large = !source && source_of_ptx(module, *running, UINT64_MAX);
            const auto here = source ? lack_in(*source, symbol) : is_too_large ? Reason::too_large : Reason::no_ptx;
            lack = std::max(lack, here);
            if (!running->target.is_ptx() && running->size() <= largest) {
                if (const auto found = traits_in(*running, symbol))
                    return {
                        .axis_use = found->axis_use, .lack = here, .ptxas_options = unpacked(*running).ptxas_options};
            }
            // A whole library is searched for one kernel, and its other modules would fill the memory.
            if (modules_.size() > 1) pieces_.clear();
        }
    } catch (const InputError&) {
        lack = Reason::unreadable;
    }
    return {.lack = lack};
}

}  // namespace launchcheck
