#include "callsite/site_finder.h"

#include <algorithm>

#include "callsite/ownership.h"
#include "callsite/tail_call.h"

namespace launchcheck {
namespace {

std::vector<Frame> short_stack_from(const std::vector<Frame>& frames, std::size_t first) {
    std::vector<Frame> stack;
    for (auto i = first; i < frames.size() && stack.size() < short_stack; ++i) {
        stack.push_back(frames[i]);
        if (frames[i].function == "main") break;
    }
    return stack;
}

bool is_process_start(const Frame& frame) { return frame.function == "_start"; }

}  // namespace

std::string SiteFinder::symbol_at(const void* address) {
    const auto start = reinterpret_cast<std::uintptr_t>(address);
    const auto symbol = symbolizer_.symbol_around(start);
    return symbol.start == start ? symbol.name : "";
}

std::vector<Frame> SiteFinder::frames_lost_to_jump(std::uintptr_t in_stub, std::uintptr_t in_caller) {
    const auto stub = symbolizer_.symbol_around(in_stub).start;
    const auto called = called_function(in_caller + 1);
    if (!called || *called == stub) return {};
    const auto function = symbolizer_.symbol_around(*called);
    const auto jump = function.start == *called ? only_jump_to(stub, function.start, function.size) : std::nullopt;
    const auto module = jump ? module_at(*jump) : std::nullopt;
    return module ? symbolizer_.frames_at(*jump, *module) : std::vector<Frame>{};
}

// Whole modules are left out before any symbol is read, which spares a PyTorch process from reading them at all.
std::vector<Frame> SiteFinder::native_frames(const Trace& trace, bool with_installed) {
    const auto own = module_at(reinterpret_cast<const void*>(&is_process_start));
    std::vector<Frame> frames;
    for (std::size_t i = 0; i < trace.addresses.size(); ++i) {
        const auto address = trace.addresses[i];
        const auto module = module_at(address);
        if (!module || (own && own->contains(address)) || is_nvidia_library(module->name())) continue;
        if (module->name() == "libc.so.6") continue;
        if (!with_installed && !module->is_program() && is_installed(module->path())) continue;
        std::ranges::copy(symbolizer_.frames_at(address, *module), std::back_inserter(frames));
        if (!is_stub(frames.back()) || i + 1 == trace.addresses.size()) continue;
        std::ranges::copy(frames_lost_to_jump(address, trace.addresses[i + 1]), std::back_inserter(frames));
    }
    std::erase_if(frames, is_process_start);
    return frames;
}

Frame SiteFinder::caller_in(const Trace& trace) {
    const auto frames = native_frames(trace, true);
    const auto first = first_frame_past_cuda(frames, "");
    return first < frames.size() ? frames[first] : Frame{};
}

Site SiteFinder::site_of(const Trace& trace, std::string_view kernel) {
    Site site;
    if (!trace.python.empty()) site.python = trace.python.front();

    auto frames = native_frames(trace, false);
    site.stack = short_stack_from(frames, first_users_frame(frames, kernel));
    if (site.stack.empty()) site.stack = trace.python;
    if (!site.stack.empty()) return site;

    // A framework's own worker thread has no frame of the user's. The framework's is the next best.
    frames = native_frames(trace, true);
    site.stack = short_stack_from(frames, first_frame_past_cuda(frames, kernel));
    return site;
}

}  // namespace launchcheck
