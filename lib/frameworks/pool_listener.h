#pragma once

#include <cstdint>

namespace launchcheck {

// Hears of each tensor in a pool. It is called under the pool's own lock or the GIL, so it must wait for neither.
struct PoolListener {
    // One that is not new may have been given back to an earlier owner, with its contents.
    void (*allocated)(std::uint64_t base, std::uint64_t size, bool is_new) noexcept = nullptr;
    void (*freed)(std::uint64_t base) noexcept = nullptr;
    void (*reuses)(std::uint64_t base, std::uint64_t size) noexcept = nullptr;  // Ends any tensors in there.
};

}  // namespace launchcheck
