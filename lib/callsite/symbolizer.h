#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/site.h"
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

    std::mutex mutex_;
    backtrace_state* state_ = nullptr;
    std::uint64_t loads_ = 0;
    std::uint64_t unloads_ = 0;
    std::unordered_map<std::uintptr_t, std::vector<Frame>> frames_;
    std::unordered_map<std::uintptr_t, std::optional<std::time_t>> file_times_;  // By where each module begins.
};

}  // namespace launchcheck
