// Turns a trace into the user's own line.
//
// An optimiser turns a launch that ends its function, as in most launch wrappers, into a jump to nvcc's stub. That
// function is then gone from the stack, and with it the very line that we are after. So the machine code is read too.

#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/finding.h"
#include "process/modules.h"

struct backtrace_state;

namespace launchcheck {

// Names and lines for addresses in this process. Its first use reads every module's symbols, which can take a second.
class Symbolizer {
public:
    // The functions that run at an address, inlined ones first. There is always one.
    std::vector<Frame> frames_at(std::uintptr_t address, const LoadedModule& module);

    struct Symbol {
        std::string name;  // Still mangled. Empty if there is no symbol.
        std::uintptr_t start = 0;
        std::size_t size = 0;
    };
    Symbol symbol_around(std::uintptr_t address);

private:
    Symbol look_up(std::uintptr_t address);
    void refresh();
    std::optional<std::time_t> time_of_own_file(const LoadedModule& module);

    std::mutex mutex_;  // Guards all members below. The private functions need it held.
    backtrace_state* state_ = nullptr;
    std::uint64_t loads_ = 0;
    std::uint64_t unloads_ = 0;
    std::unordered_map<std::uintptr_t, std::vector<Frame>> frames_;
    std::unordered_map<std::uintptr_t, std::optional<std::time_t>> file_times_;  // By where each module begins.
};

// The function that the call before a return address went to. Nothing for a call through a pointer.
std::optional<std::uintptr_t> called_function(std::uintptr_t return_address);

// The jump to `target` in a function's code, if there is exactly one.
std::optional<std::uintptr_t> only_jump_to(std::uintptr_t target, std::uintptr_t function, std::size_t size);

class SiteFinder {
public:
    // The user's own line in a trace, for a call about the kernel with this demangled name.
    Site site_of(const Trace& trace, std::string_view kernel);

    // The frame that called CUDA, whoever's it is.
    Frame caller_in(const Trace& trace);

    // The symbol that starts at an address, still mangled, or nothing.
    std::string symbol_at(const void* address);

private:
    std::vector<Frame> native_frames(const Trace& trace, bool with_installed);
    std::vector<Frame> frames_lost_to_jump(std::uintptr_t in_stub, std::uintptr_t in_caller);

    Symbolizer symbolizer_;
};

}  // namespace launchcheck
