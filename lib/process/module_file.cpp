#include "process/module_file.h"

#include <cstdint>
#include <tuple>
#include <utility>

#include "process/host_memory.h"

namespace launchcheck {

ModuleFile::ModuleFile(std::string path) : path_{std::move(path)} { stat(path_.c_str(), &status_); }

// Two mappings are compared, since on an overlay file system a mapping has another device and inode than stat gives.
std::shared_ptr<const ModuleFile> ModuleFile::of(const LoadedModule& module) {
    try {
        auto file = std::make_shared<ModuleFile>(module.is_program() ? "/proc/self/exe" : module.path());
        const auto start = reinterpret_cast<std::uintptr_t>(file->bytes().view().data());
        return HostMemory{}.are_of_different_files(start, module.begin()) ? nullptr : file;
    } catch (const InputError&) {
        return nullptr;
    }
}

bool ModuleFile::is_overwritten() const {
    const auto version = [](const struct stat& of) {
        return std::tuple{of.st_size, of.st_mtim.tv_sec, of.st_mtim.tv_nsec};
    };
    struct stat now {};
    return stat(path_.c_str(), &now) == 0 && now.st_dev == status_.st_dev && now.st_ino == status_.st_ino &&
           version(now) != version(status_);
}

}  // namespace launchcheck
