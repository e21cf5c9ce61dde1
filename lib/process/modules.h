// The program and the libraries that are loaded in this process.
//
// This file reads the loader's tables itself. dlsym and dladdr would clear the program's pending dlerror(), take a lock
// that a library's constructor may hold while it waits for us, and miss libraries that were opened with RTLD_LOCAL.

#pragma once

#include <link.h>
#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "binary/bytes.h"

namespace launchcheck {

// When this is set, the next dl_iterate_phdr in the preloaded library goes through a copy of the loader's list, and
// holds no lock. A visitor may then take its time, but must use only each module's name and base address.
inline constinit thread_local bool lists_copy_of_modules = false;

// A view that holds for as long as the module stays loaded.
class LoadedModule {
public:
    explicit LoadedModule(const dl_phdr_info& info);

    bool is_program() const { return *path_ == '\0'; }
    std::string path() const;
    // The soname, or else the file's name. Empty for the program.
    std::string_view name() const;

    std::uintptr_t base() const { return base_; }
    std::uintptr_t begin() const { return begin_; }
    std::uintptr_t end() const { return end_; }
    bool contains(std::uintptr_t address) const { return address >= begin_ && address < end_; }

    // Empty unless all of them can be read.
    std::string_view mapped_bytes(std::uintptr_t address, std::size_t size) const;

    // Where the module's file holds these bytes, if they are mapped from it read-only.
    std::optional<std::uint64_t> file_offset(std::string_view bytes) const;

    // What the module itself defines under `name`, or null. With no version, that of the default version.
    void* symbol(std::string_view name, std::string_view version = {}) const;

    template <class Function>
    Function* function(std::string_view name) const {
        return reinterpret_cast<Function*>(symbol(name));
    }

    // Where the loader has put the address of a function that the module calls: the first whose name has this start.
    struct Import {
        std::string_view name;
        void** slot;
    };
    std::optional<Import> import(std::string_view prefix) const;

    // Changes a pointer in its data, also where the loader has made that read-only. False if it cannot.
    bool overwrite(void** slot, void* value) const;

private:
    template <class Table>
    const Table* table(ElfW(Sxword) tag) const;
    const ElfW(Phdr) * segment_with(std::uintptr_t address, std::size_t size) const;
    const ElfW(Dyn) * dynamic_entry(ElfW(Sxword) tag) const;
    bool has_version(std::uint32_t symbol, std::string_view version) const;

    const char* path_;
    std::uintptr_t base_;
    std::span<const ElfW(Phdr)> segments_;
    std::uintptr_t begin_ = UINTPTR_MAX;
    std::uintptr_t end_ = 0;
};

std::optional<LoadedModule> module_at(std::uintptr_t address);
inline std::optional<LoadedModule> module_at(const void* address) {
    return module_at(reinterpret_cast<std::uintptr_t>(address));
}

// The first, in the order of loading, whose name begins with `prefix`.
std::optional<LoadedModule> module_named(std::string_view prefix);

// Every module's definition of a symbol, in the order of loading.
std::vector<void*> definitions_of(std::string_view name, std::string_view version = {});

// How many modules have been loaded and unloaded so far.
struct LoadCounts {
    std::uint64_t loads = 0;
    std::uint64_t unloads = 0;
};
LoadCounts load_counts();

// The file that a module was loaded from. A build may put another in its place at any time, and this then still has
// the old one.
class ModuleFile {
public:
    // Null if the file cannot be read, or if another has its place already.
    static std::shared_ptr<const ModuleFile> of(const LoadedModule& module);

    explicit ModuleFile(std::string path);

    Bytes bytes() const { return file_.bytes(); }
    std::time_t modified_at() const { return file_.modified_at(); }

    // Whether the file itself has been written to since. Reading its bytes could then raise SIGBUS.
    bool is_overwritten() const;

private:
    std::string path_;
    MappedFile file_{path_};
    struct stat status_ {};
};

// Sends one module's calls of an imported function to `replacement`, which passes them on to `original`. Other modules
// are not affected. False if it has no such import.
template <class Function>
bool redirect_import(const LoadedModule& module, std::string_view prefix, Function* replacement, Function*& original) {
    const auto import = module.import(prefix);
    if (!import) return false;
    auto* target = *import->slot;
    // Until its first call, a lazy import leads to the loader, which would then undo our change.
    if (module.contains(reinterpret_cast<std::uintptr_t>(target))) {
        const auto definitions = definitions_of(import->name);
        target = definitions.empty() ? nullptr : definitions.front();
    }
    original = reinterpret_cast<Function*>(target);
    return target && module.overwrite(import->slot, reinterpret_cast<void*>(replacement));
}

}  // namespace launchcheck
