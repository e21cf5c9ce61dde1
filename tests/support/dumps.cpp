#include "support/dumps.h"

#include <map>
#include <utility>
#include <vector>

#include "binary/elf_file.h"
#include "binary/image.h"
#include "support/command.h"

namespace launchcheck::testing {
namespace {

constexpr std::uint32_t load_address = 0x7000000;

template <class Value>
std::string bytes_of(const Value& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

// From its 32-bit words that are not 0, by their index.
std::string row(std::size_t words, const std::map<std::size_t, std::uint32_t>& values) {
    std::string result(4 * words, '\0');
    for (const auto& [index, value] : values) result.replace(4 * index, 4, bytes_of(value));
    return result;
}

// The cubin with the kernel at `load_address`, and the address of its trap.
std::pair<std::string, std::uint32_t> relocated_cubin() {
    const auto fatbin = read_file(image("faults.fatbin"));
    const Unpacked unpacked{*code_for(modules_of(Bytes{fatbin}).at(0), {9, 0})};
    const Elf elf{unpacked.bytes()};
    std::string cubin{unpacked.bytes().view()};
    const auto load = [&](const char* section, std::uint64_t offset) {
        cubin.replace(elf.find_section(section)->header.sh_offset + offset, 4, bytes_of(load_address));
    };
    const auto symbols = elf.symbols();
    std::uint64_t symbol = 0;
    while (symbols.name(symbols.entry(symbol)) != "fault_by_trap") ++symbol;
    load(".symtab", symbol * sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_value));
    const auto relocations = elf.contents(*elf.find_section(".rela.debug_line"));
    for (std::uint64_t at = 0; at < relocations.size(); at += sizeof(Elf64_Rela)) {
        if (const auto each = relocations.read<Elf64_Rela>(at); ELF64_R_SYM(each.r_info) == symbol)
            load(".debug_line", each.r_offset);
    }
    const auto code = elf.contents(*elf.find_section(".text.fault_by_trap"));
    std::uint32_t trap = 0;
    while ((code.read<std::uint16_t>(trap) & 0xfff) != 0x95c) trap += 16;
    return {cubin, load_address + trap};
}

}  // namespace

std::string core_dump(Warp warp) {
    std::string file(sizeof(Elf64_Ehdr), '\0');
    std::vector<Elf64_Shdr> sections(1);
    const auto add = [&](std::uint32_t type, std::uint32_t parent, std::uint32_t parents_row, std::uint64_t row_size,
                         const std::string& bytes) {
        sections.push_back({.sh_name = type == SHT_STRTAB ? 1U : 0U,
                            .sh_type = type,
                            .sh_offset = file.size(),
                            .sh_size = bytes.size(),
                            .sh_link = parent,
                            .sh_info = parents_row,
                            .sh_entsize = row_size});
        file += bytes;
        return static_cast<std::uint32_t>(sections.size() - 1);
    };
    using namespace std::string_literals;
    const auto names = add(SHT_STRTAB, 0, 0, 0, "\0.strtab\0Dumped GPU\0"s);
    const auto [cubin, trap] = relocated_cubin();
    add(SHT_LOUSER + 7, 0, 0, 0, cubin);
    const auto devices = add(SHT_LOUSER + 9, 0, 0, 88, row(22, {{0, 9}, {14, 9}}));
    add(SHT_LOUSER + 12, devices, 0, 136,
        row(34, {{0, 6}}) +
            row(34, {{0, 7}, {6, load_address}, {18, 2}, {19, 1}, {20, 1}, {21, 32}, {22, 1}, {23, 1}}));
    const auto busy = warp == Warp::exited ? row(12, {{0, 1}, {2, 14}, {3, 1}, {4, trap}}) : row(12, {{0, 1}});
    const auto multiprocessors = add(SHT_LOUSER + 11, devices, 0, 48, row(12, {}) + busy);
    if (warp != Warp::exited) {
        const auto blocks = add(SHT_LOUSER + 13, multiprocessors, 1, 56, row(14, {{0, 7}, {2, 1}}));
        const auto warps = add(SHT_LOUSER + 14, blocks, 0, 64, row(16, {{5, warp == Warp::stopped_at_trap}}));
        add(SHT_LOUSER + 15, warps, 0, 56, row(14, {{0, trap}, {4, 5}, {5, 5}}));
    }
    const Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                            .e_type = ET_CORE,
                            .e_machine = EM_CUDA,
                            .e_shoff = file.size(),
                            .e_shnum = static_cast<Elf64_Half>(sections.size()),
                            .e_shstrndx = static_cast<Elf64_Half>(names)};
    for (const auto& section : sections) file += bytes_of(section);
    return file.replace(0, sizeof header, bytes_of(header));
}

}  // namespace launchcheck::testing
