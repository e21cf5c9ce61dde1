#include "watch/image_store.h"

#include "binary/image.h"
#include "check/image_kernel.h"
#include "process/modules.h"

namespace launchcheck {
namespace {

template <class Value, class Read>
std::optional<Value> remembered(KernelState& state, std::map<ComputeCapability, std::optional<Value>>& known,
                                ComputeCapability device, Read read) {
    const std::scoped_lock lock{state.mutex};
    const auto [entry, is_new] = known.try_emplace(device);
    if (is_new && state.image) {
        entry->second = read_image(*state.image, [&](Bytes bytes) {
                            return read(bytes, state.symbol, device);
                        }).value_or(std::nullopt);
    }
    return entry->second;
}

}  // namespace

std::shared_ptr<const StoredImage> ImageStore::copy(std::string_view bytes, const std::string& library) {
    if (bytes.size() > largest_copy || copied_ + bytes.size() > all_copies) return nullptr;
    auto image = std::make_unique<StoredImage>(
        StoredImage{.size = bytes.size(), .copy = std::string{bytes}, .library = library});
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
    if (!offset) return copy(bytes, module ? module->path() : "");
    return std::make_shared<StoredImage>(StoredImage{module->path(), *offset, bytes.size(), {}, module->path()});
}

// Such a file is often a temporary one.
std::shared_ptr<const StoredImage> ImageStore::keep_file(const std::string& path) {
    try {
        return copy(MappedFile{path}.bytes().view(), path);
    } catch (const InputError&) {
        return nullptr;
    }
}

std::optional<Kernel> declared_kernel(KernelState& state, ComputeCapability device) {
    return remembered(state, state.declarations, device, kernel_with_symbol);
}

std::optional<CodeTraits> code_traits(KernelState& state, ComputeCapability device) {
    return remembered(state, state.traits, device, traits_with_symbol);
}

Kernel kernel_as_launched(const Launch& launch, const KnownKernel& known, KernelState& state) {
    auto kernel = known.kernel;
    kernel.symbol = state.symbol;
    if (launch.block != Dim3{} && !kernel.required_cluster) return kernel;
    if (const auto declared = declared_kernel(state, known.device->compute_capability))
        add_declarations(kernel, *declared);
    return kernel;
}

}  // namespace launchcheck
