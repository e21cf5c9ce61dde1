#include "runtime/kernels/images.h"

#include "binary/cubin.h"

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

void Compilations::add(std::string_view cubin, std::string_view ptx) {
    Entry entry{code_digest(Elf{Bytes{cubin}}), std::make_shared<const Image>("", ptx)};
    const std::scoped_lock lock{mutex_};
    entries_.push_front(std::move(entry));
    for (bytes_ += ptx.size(); bytes_ > bytes_kept; entries_.pop_back()) bytes_ -= entries_.back().ptx->size();
}

void Compilations::add_to_link(const void* link, std::string_view ptx) {
    const std::scoped_lock lock{mutex_};
    links_[link].emplace_back(ptx);
}

void Compilations::end_link(const void* link, std::string_view cubin) {
    std::unique_lock lock{mutex_};
    const auto pieces = links_.extract(link);
    lock.unlock();
    if (!pieces || cubin.empty()) return;
    for (const auto& ptx : pieces.mapped()) add(cubin, ptx);
}

std::vector<std::shared_ptr<const Image>> Compilations::ptx_behind(const Image& image) const {
    if (const std::scoped_lock lock{mutex_}; entries_.empty()) return {};
    const auto digest = image.read([](ImageCode& code) { return code_digest(Elf{code.bytes()}); });
    std::vector<std::shared_ptr<const Image>> found;
    const std::scoped_lock lock{mutex_};
    for (const auto& entry : entries_) {
        if (entry.digest == digest) found.push_back(entry.ptx);
    }
    return found;
}

}  // namespace launchcheck
