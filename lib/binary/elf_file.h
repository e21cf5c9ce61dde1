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

    static bool starts(Bytes bytes) { return bytes.view().starts_with(ELFMAG); }

    explicit Elf(Bytes bytes);

    const Elf64_Ehdr& header() const { return header_; }
    const std::vector<Section>& sections() const { return sections_; }
    const Section& section(std::uint64_t index) const;
    const Section* find_section(std::string_view name) const;
    Bytes contents(const Section& section) const;
    bool has_segment(std::uint32_t type) const;

private:
    Bytes bytes_;
    Elf64_Ehdr header_{};
    std::vector<Section> sections_;
};

}  // namespace launchcheck
