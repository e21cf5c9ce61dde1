#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "binary/mapped_file.h"
#include "state/kernel_registry.h"
#include "state/known_kernels.h"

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
    std::shared_ptr<const StoredImage> copy(std::string_view bytes, const std::string& library);

    std::atomic<std::uint64_t> copied_ = 0;
};

// Nothing, if it cannot be read. The rules that need it then say that they lacked it.
template <class Read>
std::optional<std::invoke_result_t<Read, Bytes>> read_image(const StoredImage& image, const Read& read) {
    try {
        if (image.path.empty()) return read(Bytes{image.copy});
        const MappedFile file{image.path};
        return read(file.bytes().slice(image.offset, image.size));
    } catch (const InputError&) {
        return std::nullopt;
    }
}

// The kernel as its image has it for a GPU, if the image is at hand and can be read. The results are remembered.
std::optional<Kernel> declared_kernel(KernelState& state, ComputeCapability device);
std::optional<CodeTraits> code_traits(KernelState& state, ComputeCapability device);

// With its name, and with what the driver does not tell where that decides which threads this launch has.
Kernel kernel_as_launched(const Launch& launch, const KnownKernel& known, KernelState& state);

}  // namespace launchcheck
