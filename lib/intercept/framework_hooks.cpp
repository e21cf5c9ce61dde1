#include "intercept/framework_hooks.h"

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>

#include "frameworks/cupy.h"
#include "frameworks/pytorch.h"
#include "intercept/this_process.h"
#include "process/modules.h"

namespace launchcheck {
namespace {

// The child of a fork has no analyser, and needs none to free its parent's tensors.
template <class Change>
[[gnu::always_inline]] inline void tell_analyser(const Change& change) noexcept {
    try {
        if (auto* const current = the_analyser.load(std::memory_order_acquire)) change(current->state());
    } catch (const std::exception&) {  // There is no memory for it, and it stays unknown.
    }
}

[[gnu::hot]] void tensor_allocated(std::uint64_t base, std::uint64_t size, bool is_new) noexcept {
    tell_analyser([&](State& state) { state.tensor_allocated({base, size}, is_new); });
}
[[gnu::hot]] void tensor_freed(std::uint64_t base) noexcept {
    tell_analyser([&](State& state) { state.tensor_freed(base); });
}
void pool_reuses(std::uint64_t base, std::uint64_t size) noexcept {
    tell_analyser([&](State& state) { state.memory.pool_reuses({base, size}); });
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
