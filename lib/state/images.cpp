#include "state/images.h"

namespace launchcheck {

std::shared_ptr<const Image> Images::copy(std::string_view bytes, const std::string& library,
                                          std::optional<std::time_t> built_at) {
    if (bytes.size() > largest_copy || copied_ + bytes.size() > all_copies) return nullptr;
    auto image = std::make_unique<Image>(library, bytes, built_at);
    copied_ += bytes.size();
    return {image.release(), [this](const Image* done) {
                copied_ -= done->size();
                delete done;
            }};
}

std::shared_ptr<const ModuleFile> Images::file_of(const LoadedModule& module) {
    const std::scoped_lock lock{mutex_};
    const auto [entry, is_new] = files_.try_emplace(module.begin());
    if (is_new) entry->second = ModuleFile::of(module);
    return entry->second;
}

std::shared_ptr<const Image> Images::keep(const void* image) {
    const auto bytes = accepted_image(image);
    const auto module = module_at(bytes.data());
    const auto offset = module ? module->file_offset(bytes) : std::nullopt;
    const auto file = offset ? file_of(*module) : nullptr;
    if (!file) return copy(bytes, module ? module->path() : "");
    return std::make_shared<Image>(module->path(), file, file->bytes().slice(*offset, bytes.size()));
}

// Such a file is often a temporary one.
std::shared_ptr<const Image> Images::keep_file(const std::string& path) {
    try {
        const MappedFile file{path};
        return copy(file.bytes().view(), path, file.modified_at());
    } catch (const InputError&) {
        return nullptr;
    }
}

std::shared_ptr<const Image> Images::file_around(const void* address) {
    const auto module = module_at(address);
    if (!module) return nullptr;
    const auto file = ModuleFile::of(*module);
    return std::make_shared<Image>(module->path(), file, file ? file->bytes() : Bytes{});
}

void Images::libraries_unloaded() {
    const std::scoped_lock lock{mutex_};
    files_.clear();
}

}  // namespace launchcheck
