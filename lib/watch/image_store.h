#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "state/kernel_registry.h"

namespace launchcheck {

// Keeps the images that a program loads, which it may free at once, in case a launch needs explaining. Most lie in a
// mapped file and cost nothing. These return null for one that is over the caps on copies.
class ImageStore {
public:
    static constexpr std::uint64_t largest_copy = std::uint64_t{16} << 20;
    static constexpr std::uint64_t all_copies = std::uint64_t{128} << 20;

    std::shared_ptr<const StoredImage> keep(const void* image);
    std::shared_ptr<const StoredImage> keep_file(const std::string& path);

private:
    std::shared_ptr<const StoredImage> copy(std::string_view bytes);

    std::atomic<std::uint64_t> copied_ = 0;
};

// The kernel as its image declares it for a GPU, if the image is at hand and can be read. The result is remembered.
std::optional<Kernel> declared_kernel(KernelState& state, ComputeCapability device);

}  // namespace launchcheck
