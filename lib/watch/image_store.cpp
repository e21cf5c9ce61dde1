#include "watch/image_store.h"

#include "binary/image.h"
#include "binary/mapped_file.h"
#include "check/image_kernel.h"
#include "process/modules.h"

namespace launchcheck {
namespace {

std::optional<Kernel> read_kernel(const StoredImage& image, const std::string& symbol, ComputeCapability device) {
    try {
        if (image.path.empty()) return kernel_with_symbol(Bytes{image.copy}, symbol, device);
        const MappedFile file{image.path};
        return kernel_with_symbol(file.bytes().slice(image.offset, image.size), symbol, device);
    } catch (const InputError&) {
        return std::nullopt;  // The rules that need it then say that they lacked it.
    }
}

}  // namespace

std::shared_ptr<const StoredImage> ImageStore::copy(std::string_view bytes) {
    if (bytes.size() > largest_copy || copied_ + bytes.size() > all_copies) return nullptr;
    auto image = std::make_unique<StoredImage>(StoredImage{.size = bytes.size(), .copy = std::string{bytes}});
    copied_ += bytes.size();
    return {image.release(), [this](const StoredImage* done) {
                copied_ -= done->size;
                delete done;
            }};
}

std::shared_ptr<const StoredImage> ImageStore::keep(const void* image) {
    const auto bytes = accepted_image(image);
    const auto module = module_at(bytes.data());
    const auto offset = module ? module->file_offset(bytes) : std::nullopt;
    if (!offset) return copy(bytes);
    return std::make_shared<StoredImage>(StoredImage{module->path(), *offset, bytes.size()});
}

// Such a file is often a temporary one.
std::shared_ptr<const StoredImage> ImageStore::keep_file(const std::string& path) {
    try {
        return copy(MappedFile{path}.bytes().view());
    } catch (const InputError&) {
        return nullptr;
    }
}

std::optional<Kernel> declared_kernel(KernelState& state, ComputeCapability device) {
    const std::scoped_lock lock{state.mutex};
    const auto [entry, is_new] = state.declarations.try_emplace(device);
    if (is_new && state.image) entry->second = read_kernel(*state.image, state.symbol, device);
    return entry->second;
}

}  // namespace launchcheck
