#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "binary/image_code.h"
#include "process/modules.h"

namespace launchcheck {

// A module's or a library's image: a part of a loaded file, or a copy.
class Image {
public:
    Image(std::string library, std::string_view copied, std::optional<std::time_t> built_at = {})
        : library_{std::move(library)}, built_at_{built_at}, copy_{copied}, bytes_{copy_} {}
    Image(std::string library, std::shared_ptr<const ModuleFile> file, Bytes part)
        : library_{std::move(library)}, file_{std::move(file)}, bytes_{part} {}

    // The file that it came from, if that is known.
    const std::string& library() const { return library_; }
    std::optional<std::time_t> built_at() const { return file_ ? file_->modified_at() : built_at_; }
    std::uint64_t size() const { return bytes_.size(); }

    // Calls `use` with its code. Nothing, if that cannot be read: the rules that need it then say that they lacked it.
    template <class Use>
    std::optional<std::invoke_result_t<Use, ImageCode&>> read(const Use& use) const {
        const std::scoped_lock lock{mutex_};
        if (file_ && file_->is_overwritten()) return std::nullopt;
        try {
            return use(code_ ? *code_ : code_.emplace(bytes_));
        } catch (const InputError&) {
            return std::nullopt;
        }
    }

private:
    std::string library_;
    std::optional<std::time_t> built_at_;  // Of a copy's file.
    std::shared_ptr<const ModuleFile> file_;
    std::string copy_;
    Bytes bytes_;
    mutable std::mutex mutex_;  // Guards the next.
    mutable std::optional<ImageCode> code_;
};

// Keeps the images that a program loads, which it may free at once. Most lie in a loaded file and cost nothing. These
// return null for one that is over the caps on copies.
class Images {
public:
    static constexpr std::uint64_t largest_copy = std::uint64_t{16} << 20;
    static constexpr std::uint64_t all_copies = std::uint64_t{128} << 20;

    std::shared_ptr<const Image> keep(const void* image);
    std::shared_ptr<const Image> keep_file(const std::string& path);

    // All of the program or library in which an address lies.
    static std::shared_ptr<const Image> file_around(const void* address);

    void libraries_unloaded();

private:
    std::shared_ptr<const ModuleFile> file_of(const LoadedModule& module);
    std::shared_ptr<const Image> copy(std::string_view bytes, const std::string& library,
                                      std::optional<std::time_t> built_at = {});

    std::atomic<std::uint64_t> copied_ = 0;
    std::mutex mutex_;                                                   // Guards the next.
    std::map<std::uintptr_t, std::shared_ptr<const ModuleFile>> files_;  // By where each module begins.
};

// The PTX from which this process has had machine code made, which the cubins themselves lack.
class Compilations {
public:
    static constexpr std::uint64_t bytes_kept = std::uint64_t{64} << 20;  // Of the latest.

    void add(std::string_view cubin, std::string_view ptx);
    void add_to_link(const void* link, std::string_view ptx);
    // `cubin` is empty for a link that was given up.
    void end_link(const void* link, std::string_view cubin);

    // The pieces of PTX that were compiled to the same machine code as this image has.
    std::vector<std::shared_ptr<const Image>> ptx_behind(const Image& image) const;

private:
    struct Entry {
        std::uint64_t digest = 0;  // Of its cubin.
        std::shared_ptr<const Image> ptx;
    };

    mutable std::mutex mutex_;   // Guards the rest.
    std::deque<Entry> entries_;  // The newest first.
    std::uint64_t bytes_ = 0;
    std::map<const void*, std::vector<std::string>> links_;
};

}  // namespace launchcheck
