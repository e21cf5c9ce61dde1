#include "process/modules.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <filesystem>
#include <tuple>
#include <utility>

#include "model/text.h"
#include "process/host_memory.h"
#include "process/processor.h"

namespace launchcheck {
namespace {

// `visit` runs under the loader's lock, so that no module goes away meanwhile. It returns true to stop.
template <class Visit>
void for_each_module(Visit visit) {
    dl_iterate_phdr(
        [](dl_phdr_info* info, std::size_t, void* data) { return (*static_cast<Visit*>(data))(*info) ? 1 : 0; },
        &visit);
}

template <class Predicate>
std::optional<LoadedModule> first_module(Predicate fits) {
    std::optional<LoadedModule> found;
    for_each_module([&](const dl_phdr_info& info) {
        if (const LoadedModule module{info}; fits(module)) found = module;
        return found.has_value();
    });
    return found;
}

template <class Value>
const Value* at_address(std::uintptr_t address) {
    return reinterpret_cast<const Value*>(address);  // NOLINT(performance-no-int-to-ptr)
}

template <class Value, class From>
const Value* after(const From* start, std::size_t bytes) {
    return reinterpret_cast<const Value*>(reinterpret_cast<const char*>(start) + bytes);
}

// DT_GNU_HASH: four counts, a Bloom filter, the buckets, and for each symbol its hash with the low bit ending a chain.
template <class Predicate>
std::uint32_t find_by_gnu_hash(const std::uint32_t* table, std::string_view name, Predicate fits) {
    std::uint32_t hash = 5381;
    for (const unsigned char each : name) hash = hash * 33 + each;
    const auto [bucket_count, first_symbol, filter_words] = std::array{table[0], table[1], table[2]};
    if (bucket_count == 0) return STN_UNDEF;
    const auto* buckets = after<std::uint32_t>(table + 4, filter_words * sizeof(ElfW(Addr)));
    for (auto index = buckets[hash % bucket_count]; index != STN_UNDEF; ++index) {
        const auto link = buckets[bucket_count + index - first_symbol];
        if ((link | 1) == (hash | 1) && fits(index)) return index;
        if ((link & 1) != 0) break;
    }
    return STN_UNDEF;
}

}  // namespace

LoadedModule::LoadedModule(const dl_phdr_info& info)
    : path_{info.dlpi_name ? info.dlpi_name : ""}, base_{info.dlpi_addr}, segments_{info.dlpi_phdr, info.dlpi_phnum} {
    for (const auto& segment : segments_) {
        if (segment.p_type != PT_LOAD) continue;
        begin_ = std::min(begin_, base_ + segment.p_vaddr);
        end_ = std::max(end_, base_ + segment.p_vaddr + segment.p_memsz);
    }
}

std::string LoadedModule::path() const {
    std::error_code ignored;
    if (is_program()) return std::filesystem::read_symlink("/proc/self/exe", ignored);
    return *path_ == '/' ? path_ : std::filesystem::absolute(path_, ignored).lexically_normal();
}

std::string_view LoadedModule::name() const {
    if (const auto* soname = dynamic_entry(DT_SONAME)) return table<char>(DT_STRTAB) + soname->d_un.d_val;
    return file_name_of(path_);
}

const ElfW(Phdr) * LoadedModule::segment_with(std::uintptr_t address, std::size_t size) const {
    const auto found = std::ranges::find_if(segments_, [&](const auto& segment) {
        const auto start = base_ + segment.p_vaddr;
        return segment.p_type == PT_LOAD && address >= start && address + size <= start + segment.p_filesz;
    });
    return found == segments_.end() ? nullptr : &*found;
}

std::string_view LoadedModule::mapped_bytes(std::uintptr_t address, std::size_t size) const {
    const auto* segment = segment_with(address, size);
    return segment && (segment->p_flags & PF_R) != 0 ? std::string_view{at_address<char>(address), size} : "";
}

std::optional<std::uint64_t> LoadedModule::file_offset(std::string_view bytes) const {
    const auto address = reinterpret_cast<std::uintptr_t>(bytes.data());
    const auto* segment = segment_with(address, bytes.size());
    if (!segment || (segment->p_flags & PF_W) != 0) return std::nullopt;
    return segment->p_offset + (address - base_ - segment->p_vaddr);
}

const ElfW(Dyn) * LoadedModule::dynamic_entry(ElfW(Sxword) tag) const {
    const auto segment = std::ranges::find(segments_, ElfW(Word){PT_DYNAMIC}, &ElfW(Phdr)::p_type);
    if (segment == segments_.end()) return nullptr;
    for (const auto* entry = at_address<ElfW(Dyn)>(base_ + segment->p_vaddr); entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == tag) return entry;
    }
    return nullptr;
}

// The loader turns some of these offsets into addresses, and leaves others, and all of the vDSO's, as they were.
template <class Table>
const Table* LoadedModule::table(ElfW(Sxword) tag) const {
    const auto* entry = dynamic_entry(tag);
    if (!entry) return nullptr;
    return at_address<Table>(contains(entry->d_un.d_ptr) ? entry->d_un.d_ptr : base_ + entry->d_un.d_ptr);
}

bool LoadedModule::has_version(std::uint32_t symbol, std::string_view version) const {
    constexpr ElfW(Half) hidden = 0x8000;
    const auto* indices = table<ElfW(Half)>(DT_VERSYM);
    if (!indices) return true;
    const auto index = indices[symbol];
    if (version.empty()) return (index & hidden) == 0;
    if (index == VER_NDX_GLOBAL) return true;  // A definition with no version serves every version.
    for (const auto* each = table<ElfW(Verdef)>(DT_VERDEF); each; each = after<ElfW(Verdef)>(each, each->vd_next)) {
        if (each->vd_ndx == (index & ~hidden)) {
            return version == table<char>(DT_STRTAB) + after<ElfW(Verdaux)>(each, each->vd_aux)->vda_name;
        }
        if (each->vd_next == 0) break;
    }
    return false;
}

void* LoadedModule::symbol(std::string_view name, std::string_view version) const {
    const auto* symbols = table<ElfW(Sym)>(DT_SYMTAB);
    const auto* strings = table<char>(DT_STRTAB);
    const auto fits = [&](std::uint32_t index) {
        return symbols[index].st_shndx != SHN_UNDEF && name == strings + symbols[index].st_name &&
               has_version(index, version);
    };
    std::uint32_t found = STN_UNDEF;
    if (const auto* gnu_hash = table<std::uint32_t>(DT_GNU_HASH)) {
        found = find_by_gnu_hash(gnu_hash, name, fits);
    } else if (const auto* hash = table<std::uint32_t>(DT_HASH)) {
        // The older table's second word is the number of symbols.
        for (std::uint32_t index = 1; index < hash[1] && found == STN_UNDEF; ++index)
            found = fits(index) ? index : found;
    }
    return found == STN_UNDEF ? nullptr : const_cast<char*>(at_address<char>(base_ + symbols[found].st_value));
}

std::optional<LoadedModule::Import> LoadedModule::import(std::string_view prefix) const {
    const auto* symbols = table<ElfW(Sym)>(DT_SYMTAB);
    const auto* strings = table<char>(DT_STRTAB);
    for (const auto& [start, bytes] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, std::pair{DT_RELA, DT_RELASZ}}) {
        const auto* first = table<ElfW(Rela)>(start);
        for (const auto& each : std::span{first, first ? dynamic_entry(bytes)->d_un.d_val / sizeof *first : 0}) {
            if (!processor::binds_import(ELF64_R_TYPE(each.r_info))) continue;
            const std::string_view name = strings + symbols[ELF64_R_SYM(each.r_info)].st_name;
            if (name.starts_with(prefix)) return Import{name, std::bit_cast<void**>(base_ + each.r_offset)};
        }
    }
    return std::nullopt;
}

bool LoadedModule::overwrite(void** slot, void* value) const {
    const auto address = reinterpret_cast<std::uintptr_t>(slot);
    const auto* segment = segment_with(address, sizeof value);
    if (!segment || (segment->p_flags & PF_W) == 0) return false;
    // The loader protects only the pages that the part for it fills to their end.
    const std::uintptr_t page_size = sysconf(_SC_PAGESIZE);
    const auto page_of = [&](std::uintptr_t each) { return each / page_size * page_size; };
    const bool is_protected = std::ranges::any_of(segments_, [&](const auto& each) {
        const auto start = base_ + each.p_vaddr;
        return each.p_type == PT_GNU_RELRO && address >= page_of(start) && address < page_of(start + each.p_memsz);
    });
    auto* const page = std::bit_cast<void*>(page_of(address));
    if (is_protected && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) return false;
    std::atomic_ref{*slot}.store(value);
    if (is_protected) mprotect(page, page_size, PROT_READ);
    return true;
}

std::optional<LoadedModule> module_at(std::uintptr_t address) {
    return first_module([&](const LoadedModule& module) { return module.contains(address); });
}

std::optional<LoadedModule> module_named(std::string_view prefix) {
    return first_module([&](const LoadedModule& module) { return module.name().starts_with(prefix); });
}

std::vector<void*> definitions_of(std::string_view name, std::string_view version) {
    std::vector<void*> found;
    found.reserve(16);  // Nothing may throw under the loader's lock, so the list does not grow.
    for_each_module([&](const dl_phdr_info& info) {
        if (auto* address = LoadedModule{info}.symbol(name, version)) found.push_back(address);
        return found.size() == found.capacity();
    });
    return found;
}

LoadCounts load_counts() {
    LoadCounts counts;
    for_each_module([&](const dl_phdr_info& info) {
        counts = {info.dlpi_adds, info.dlpi_subs};
        return true;
    });
    return counts;
}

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
