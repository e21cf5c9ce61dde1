#include "callsite/symbolizer.h"

#include <filesystem>

#include BACKTRACE_HEADER
#include "model/symbol.h"
#include "process/module_file.h"
#include "process/module_listing.h"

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

// libbacktrace reads a module's file by its name, under which a build may have put another. Then this is nothing.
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

}  // namespace launchcheck
