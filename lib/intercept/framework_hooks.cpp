#include "intercept/framework_hooks.h"

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>

#include "frameworks/cupy.h"
#include "frameworks/nvtx.h"
#include "frameworks/pytorch.h"
#include "frameworks/pytorch_tensors.h"
#include "intercept/this_process.h"
#include "process/modules.h"

namespace launchcheck {
namespace {

// The child of a fork has no analyser, and needs none to free its parent's tensors. A tensor makes no finding, so it is
// never checked in line.
[[gnu::always_inline]] inline ThreadLog* log_for_tensor() { return the_analyser.load() ? ready_log() : nullptr; }

[[gnu::hot]] void tensor_allocated(std::uint64_t base, std::uint64_t size, bool is_new) noexcept {
    constexpr std::uint64_t largest = (std::uint64_t{1} << 62) - 1;
    if (auto* const log = log_for_tensor())
        log->append(record::TensorAllocated{base, size & largest, the_analyser.load()->state().captures.any(), is_new});
}

[[gnu::hot]] void tensor_freed(std::uint64_t base) noexcept {
    auto* const log = log_for_tensor();
    if (!log) return;
    const bool needs_site = the_analyser.load()->state().may_be_in_graph(base);
    log->append(record::TensorFreed{base, needs_site ? site_here(nullptr, stack_depth()) : nullptr});
}

void pool_reuses(std::uint64_t base, std::uint64_t size) noexcept {
    if (auto* const log = log_for_tensor()) log->append(record::PoolReuses{{base, size}});
}

constexpr PoolListener to_analyser{tensor_allocated, tensor_freed, pool_reuses};

int (*real_vfprintf)(std::FILE*, const char*, std::va_list) = nullptr;

// A thread of the driver's prints a failed assert in a dozen pieces.
int print_for_driver(std::FILE* file, const char* pattern, std::va_list values) {
    static constinit std::array<char, 4096> line{};
    static constinit std::size_t length = 0;
    static constinit std::atomic<bool> is_in_use;
    if (file == stderr && !is_in_use.exchange(true)) {
        std::va_list copy;
        va_copy(copy, values);
        const auto added = std::vsnprintf(&line.at(length), line.size() - length, pattern, copy);
        va_end(copy);
        length = std::min<std::size_t>(length + std::max(added, 0), line.size() - 1);
        if (const std::string_view text{line.data(), length}; text.ends_with('\n') || length + 1 == line.size()) {
            if (the_analyser.load() && contains_any(text, {"] Assertion `"})) emit(event::AssertPrinted{text});
            length = 0;
        }
        is_in_use = false;
    }
    return real_vfprintf(file, pattern, values);
}

}  // namespace

void look_for_frameworks() noexcept {
    guarded([](Analyser&) { watch_pytorch(to_analyser); });
}

// An import makes no analyser, since the process may never call CUDA.
void extension_starting(const void* init_function) noexcept {
    try {
        watch_cupy(init_function, to_analyser);
        watch_extension(init_function);
    } catch (const std::exception&) {  // The coverage then says that its pool hides the bounds.
    }
}

void listen_for_asserts() noexcept {
    static constinit std::atomic<bool> is_done;
    guarded([](Analyser& current) {
        const auto driver = current.state().gpus.driver();
        if (!is_done.exchange(true)) redirect_import(driver->module, "vfprintf", print_for_driver, real_vfprintf);
    });
}

}  // namespace launchcheck

// NVTX looks this up in the library that NVTX_INJECTION64_PATH names.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(void* module) {
    launchcheck::watch_nvtx(module, launchcheck::to_analyser);
    return 1;
}
