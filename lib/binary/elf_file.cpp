#include "binary/elf_file.h"

#include <algorithm>

#include "model/launch.h"

namespace launchcheck {

Elf::Elf(Bytes bytes) : bytes_{bytes}, header_{bytes.read<Elf64_Ehdr>(0)} {
    if (header_.e_ident[EI_CLASS] != ELFCLASS64 || header_.e_ident[EI_DATA] != ELFDATA2LSB) {
        throw InputError{"not a little-endian 64-bit ELF file"};
    }
    if (header_.e_shoff == 0) return;

    // With more than 65,279 sections, the first one's header holds their number and the index of their names.
    const auto first = bytes.read<Elf64_Shdr>(header_.e_shoff);
    const std::uint64_t count = header_.e_shnum != 0 ? header_.e_shnum : first.sh_size;
    const auto table = bytes.slice(header_.e_shoff, saturating_product(count, sizeof first));
    sections_.resize(count);
    for (std::uint64_t i = 0; i < count; ++i) sections_[i].header = table.read<Elf64_Shdr>(i * sizeof first);
    const auto names = contents(section(header_.e_shstrndx == SHN_XINDEX ? first.sh_link : header_.e_shstrndx));
    std::uint64_t named = 0;
    for (auto& each : sections_) {
        each.name = names.string_at(each.header.sh_name);
        // A few names may share their ends. Many that did would make the work on them quadratic.
        if ((named += each.name.size()) > 4 * size()) throw InputError{"damaged: its sections' names overlap"};
    }
}

const Elf::Section& Elf::section(std::uint64_t index) const {
    if (index >= sections_.size()) {
        throw InputError{format("damaged: it refers to section {}, and has {}", index, sections_.size())};
    }
    return sections_[index];
}

const Elf::Section* Elf::find_section(std::string_view name) const {
    const auto found = std::ranges::find(sections_, name, &Section::name);
    return found == sections_.end() ? nullptr : &*found;
}

Bytes Elf::contents(const Section& section) const {
    if (section.header.sh_type == SHT_NOBITS) return {};
    return bytes_.slice(section.header.sh_offset, section.header.sh_size);
}

Elf::Symbols Elf::symbols() const {
    const auto* table = find_section(".symtab");
    if (!table) throw InputError{"damaged: it has no symbol table"};
    return {contents(*table), contents(section(table->header.sh_link))};
}

bool Elf::has_segment(std::uint32_t type) const {
    for (std::uint64_t i = 0; i < header_.e_phnum; ++i) {
        if (bytes_.read<Elf64_Phdr>(header_.e_phoff + i * sizeof(Elf64_Phdr)).p_type == type) return true;
    }
    return false;
}

}  // namespace launchcheck
