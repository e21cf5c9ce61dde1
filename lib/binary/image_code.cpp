#include "binary/image_code.h"

#include <algorithm>

#include "binary/cubin.h"
#include "ptx/parser.h"

namespace launchcheck {
namespace {

// A later major version may give an instruction that we know another meaning.
constexpr std::uint32_t newest_major_version = 9;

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
    for (const auto& kernel : cubin_kernels(cubin)) piece.kernels.emplace(kernel.symbol, kernel);
    piece.traits = cubin_traits(cubin);
    piece.ptxas_options = cubin_ptxas_options(cubin);
    piece.source_times = source_times(cubin);
    piece.ptx = std::make_shared<const std::string>(code.size() <= largest_code_read ? cubin_ptx(cubin) : "");
    return piece;
}

const ptx::Outline& ImageCode::outline_in(const Code& code) {
    auto& piece = unpacked(code);
    if (!piece.outline) {
        auto outline = ptx::outline_of(*piece.ptx);
        outline.owner = piece.ptx;
        piece.outline = std::make_shared<const ptx::Outline>(std::move(outline));
    }
    return *piece.outline;
}

std::optional<CodeTraits> ImageCode::traits_in(const Code& code, const std::string& symbol) {
    if (code.target.is_ptx() && outline_in(code).has_kernel(symbol)) return ptx::traits_of(outline_in(code), symbol);
    const auto& traits = unpacked(code).traits;
    const auto found = traits.find(symbol);
    return found == traits.end() ? std::nullopt : std::optional{found->second};
}

std::optional<Kernel> ImageCode::declared(const std::string& symbol, ComputeCapability device) {
    for (const auto& module : modules_) {
        const auto* running = code_for(module, device);
        if (!running) continue;
        if (running->target.is_ptx() && outline_in(*running).has_kernel(symbol))
            return ptx::declared_kernel(outline_in(*running), symbol);
        const auto& kernels = unpacked(*running).kernels;
        if (const auto found = kernels.find(symbol); found != kernels.end()) return found->second;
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

std::optional<Frame> ImageCode::line_of(const std::string& symbol, std::uint64_t offset,
                                        ComputeCapability device) const {
    for (const auto& module : modules_) {
        const auto* running = code_for(module, device);
        if (!running || running->target.is_ptx()) continue;
        const Unpacked unpacked{*running};
        if (auto line = source_line(Elf{unpacked.bytes()}, symbol, offset)) return line;
    }
    return std::nullopt;
}

KernelCode ImageCode::code(const std::string& symbol, ComputeCapability device, std::uint64_t largest,
                           std::span<const Parameter> layout) {
    auto lack = Reason::no_ptx;
    try {
        for (const auto& module : modules_) {
            const auto* running = code_for(module, device);
            if (!running) continue;
            const auto* source = source_of_ptx(module, *running, largest);
            const auto* outline = source && outline_in(*source).has_kernel(symbol) ? &outline_in(*source) : nullptr;
            const auto version = outline ? outline->version : std::nullopt;
            if (version && version->major <= newest_major_version) {
                KernelCode found{.program = ptx::parse_kernel(*outline, symbol, layout),
                                 .outline = unpacked(*source).outline};
                found.axis_use = found.program->axis_use;
                found.location = found.program->beginning;
                static const Piece unread;
                const auto& built = running->size() <= largest ? unpacked(*running) : unread;
                found.ptxas_options = format("{} {}", source->ptxas_options, built.ptxas_options);
                found.source_times = built.source_times;
                return found;
            }
            auto here = !source && source_of_ptx(module, *running, UINT64_MAX) ? Reason::too_large : Reason::no_ptx;
            if (outline) here = version ? Reason::too_new : Reason::unreadable;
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
