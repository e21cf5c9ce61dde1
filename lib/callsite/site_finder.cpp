#include "callsite/site_finder.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include BACKTRACE_HEADER
#include "callsite/ownership.h"
#include "model/symbol.h"
#include "process/processor.h"

namespace launchcheck {
namespace {

// Missing or unreadable debug information only makes a frame less exact.
void ignore_error(void* /*data*/, const char* /*message*/, int /*number*/) {}

int add_frame(void* data, std::uintptr_t /*address*/, const char* file, int line, const char* function) {
    Frame frame{.function = function ? demangled(function) : ""};
    if (file && line > 0) {
        frame.file = std::filesystem::path{file}.lexically_normal();
        frame.line = line;
    }
    static_cast<std::vector<Frame>*>(data)->push_back(frame);
    return 0;
}

// Bytes that only look like a branch may point anywhere, so nothing is read that is not mapped.
std::string_view mapped(std::uintptr_t address, std::size_t size) {
    const auto module = module_at(address);
    return module ? module->mapped_bytes(address, size) : std::string_view{};
}

// Past entries of the procedure linkage table, and past a kernel's host function, which only jumps to its stub.
std::uintptr_t destination(std::uintptr_t function) {
    constexpr int most_jumps = 4;  // Real chains are shorter, and a cycle must end.
    for (int jumps = 0; jumps < most_jumps; ++jumps) {
        const auto thunk = processor::thunk_at(mapped(function, processor::longest_thunk));
        if (!thunk) break;
        function = thunk->address;
        if (!thunk->is_pointer) continue;
        const auto pointer = mapped(thunk->address, sizeof function);
        if (pointer.empty()) break;
        std::memcpy(&function, pointer.data(), sizeof function);
    }
    return function;
}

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

// libbacktrace knows only the modules that were loaded at its first use, and cannot free a state.
void Symbolizer::refresh() {
    const auto loads = load_counts().loads;
    if (state_ && loads == loads_) return;
    loads_ = loads;
    file_times_.clear();
    state_ = backtrace_create_state(nullptr, 0, ignore_error, nullptr);
    if (!state_) return;
    // That first use reads each module's file, for seconds. Under the loader's lock it would hang the child of a fork.
    lists_copy_of_modules = true;
    look_up(0);
    lists_copy_of_modules = false;
}

// libbacktrace reads a module's file by its name, under which a build may have put another. That gives nothing.
std::optional<std::time_t> Symbolizer::time_of_own_file(const LoadedModule& module) {
    refresh();
    const auto [entry, is_new] = file_times_.try_emplace(module.begin());
    if (const auto file = is_new ? ModuleFile::of(module) : nullptr) entry->second = file->modified_at();
    return state_ ? entry->second : std::nullopt;
}

Symbolizer::Symbol Symbolizer::look_up(std::uintptr_t address) {
    Symbol symbol;
    const auto found = [](void* data, std::uintptr_t, const char* name, std::uintptr_t start, std::uintptr_t size) {
        if (name) *static_cast<Symbol*>(data) = {name, start, size};
    };
    backtrace_syminfo(state_, address, found, ignore_error, &symbol);
    return symbol;
}

std::vector<Frame> Symbolizer::frames_at(std::uintptr_t address, const LoadedModule& module) {
    const std::scoped_lock lock{mutex_};
    if (const auto unloads = load_counts().unloads; unloads != unloads_) {
        unloads_ = unloads;
        frames_.clear();
    }
    auto& frames = frames_[address];
    if (!frames.empty()) return frames;

    const auto built_at = time_of_own_file(module);
    const bool is_readable = built_at.has_value();
    if (is_readable) backtrace_pcinfo(state_, address, add_frame, ignore_error, &frames);
    if (frames.empty()) frames.emplace_back();
    if (auto& outermost = frames.back(); is_readable && outermost.function.empty()) {
        // The optimiser's clones have names such as main.cold.
        const auto name = look_up(address).name;
        outermost.function = demangled(name.substr(0, name.find('.')));
    }
    for (auto& frame : frames) {
        frame.built_at = built_at;
        if (frame.line) continue;
        frame.module = module.path();
        frame.offset = address - module.base();
    }
    return frames;
}

Symbolizer::Symbol Symbolizer::symbol_around(std::uintptr_t address) {
    const auto module = module_at(address);
    const std::scoped_lock lock{mutex_};
    return module && time_of_own_file(*module) ? look_up(address) : Symbol{};
}

std::optional<std::uintptr_t> called_function(std::uintptr_t return_address) {
    const auto target = processor::call_at(mapped(return_address - processor::call_size, processor::call_size));
    return target ? std::optional{destination(*target)} : std::nullopt;
}

std::optional<std::uintptr_t> only_jump_to(std::uintptr_t target, std::uintptr_t function, std::size_t size) {
    const auto code = mapped(function, size);
    std::optional<std::uintptr_t> found;
    for (std::size_t at = 0; at < code.size(); at += processor::instruction_alignment) {
        const auto jump = processor::jump_at(code.substr(at));
        if (!jump || *jump - function < size || destination(*jump) != target) continue;
        if (found) return std::nullopt;
        found = function + at;
    }
    return found;
}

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
    std::vector<Frame> frames;
    for (std::size_t i = 0; i < trace.addresses.size(); ++i) {
        const auto address = trace.addresses[i];
        const auto module = module_at(address);
        if (!module || !(with_installed ? may_call_cuda(*module) : may_have_users_code(*module))) continue;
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
    Site site{.library = trace.library};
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
