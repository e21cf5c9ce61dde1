#pragma once

#include <elf.h>

#include <string_view>
#include <vector>

#include "binary/bytes.h"

namespace launchcheck {

// A little-endian 64-bit ELF file: a cubin, or a host program, library or object.
class Elf {
public:
    struct Section {
        std::string_view name;
        Elf64_Shdr header;
    };

    struct Symbols {
        Bytes table;
        Bytes names;

        std::uint64_t size() const { return table.size() / sizeof(Elf64_Sym); }
        Elf64_Sym entry(std::uint64_t index) const { return table.read<Elf64_Sym>(index * sizeof(Elf64_Sym)); }
        std::string_view name(const Elf64_Sym& symbol) const { return names.string_at(symbol.st_name); }
    };

    static bool starts(Bytes bytes) { return bytes.view().starts_with(ELFMAG); }

    explicit Elf(Bytes bytes);

    std::uint64_t size() const { return bytes_.size(); }
    const Elf64_Ehdr& header() const { return header_; }
    const std::vector<Section>& sections() const { return sections_; }
    const Section& section(std::uint64_t index) const;
    const Section* find_section(std::string_view name) const;
    Bytes contents(const Section& section) const;
    Symbols symbols() const;
    bool has_segment(std::uint32_t type) const;

private:
    Bytes bytes_;
    Elf64_Ehdr header_{};
    std::vector<Section> sections_;
};

}  // namespace launchcheck
