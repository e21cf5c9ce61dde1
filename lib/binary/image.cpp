#include "binary/image.h"

#include <ar.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <span>
#include <tuple>

#include "binary/cubin.h"
#include "model/input.h"
#include "model/text.h"
#include "ptx/module.h"

namespace launchcheck {
namespace {

constexpr std::string_view thin_magic = "!<thin>\n";

constexpr std::uint64_t largest_unpacked = std::uint64_t{1} << 30;

struct FatbinHeader {
    static constexpr std::uint32_t expected_magic = 0xba55ed50;

    std::uint32_t magic;
    std::uint16_t version;
    std::uint16_t header_size;
    std::uint64_t payload_size;
};

struct EntryHeader {
    std::uint16_t kind;
    std::uint16_t version;
    std::uint32_t header_size;
    std::uint64_t payload_size;  // With padding.
    std::uint32_t packed_size;
    std::uint32_t options_offset;
    std::uint32_t code_version;
    std::uint32_t architecture;
    std::uint32_t name_offset;
    std::uint32_t name_size;
    std::uint64_t flags;
    std::uint64_t unused;
    std::uint64_t unpacked_size;
};

using Span = std::array<std::uint32_t, 2>;  // An offset from an entry's start, and a size.

constexpr std::uint16_t kind_concatenation = 0x100;
constexpr std::uint64_t flag_lz4 = 0x2000;
constexpr std::uint64_t flag_zstd = 0x8000;
constexpr std::uint64_t flag_architecture_specific = 0x100000;
constexpr std::uint64_t flag_family_specific = 0x200000;

Target::Form form_of(std::uint16_t kind) {
    using enum Target::Form;
    return kind == 1 ? ptx : kind == 2 ? machine_code : kind == 8 ? lto_ir : kind == 0x80 ? tile_ir : unknown;
}

Code read_code(const EntryHeader& entry, Bytes payload) {
    const auto has = [&](std::uint64_t flag) { return (entry.flags & flag) != 0; };
    const auto reach = has(flag_architecture_specific) ? Target::Reach::architecture
                       : has(flag_family_specific)     ? Target::Reach::family
                                                       : Target::Reach::usual;
    const Target target{ComputeCapability::from_number(entry.architecture), reach, form_of(entry.kind)};
    Code code{.target = target, .stored = payload, .may_hold_ptx = entry.name_size != 0};
    if (target.is_ptx()) code.ptx_version = {entry.code_version >> 16, entry.code_version & 0xffff};
    if (!has(flag_lz4 | flag_zstd)) return code;
    code.stored = payload.slice(0, entry.packed_size);
    code.packing = has(flag_zstd) ? Code::Packing::zstd : Code::Packing::lz4;
    code.unpacked_size = entry.unpacked_size;
    return code;
}

// After a count and a size, the list has a header for each part, whose `header_size` is the part's offset. Each header
// ends with its name or its options, a zero, and padding. `options_offset` leads to the options' own offset and size.
void add_parts(Module& module, const Code& whole, Bytes list) {
    auto rest = list.from(8);
    for (auto count = list.read<std::uint32_t>(0); count > 0; --count) {
        const auto entry = rest.read<EntryHeader>(0);
        auto& code = module.emplace_back(read_code(entry, {}));
        code.stored = whole.stored;
        code.packing = whole.packing;
        code.unpacked_size = whole.unpacked_size;
        code.part = {entry.header_size, entry.payload_size};
        const auto [offset, size] = entry.options_offset != 0 ? rest.read<Span>(entry.options_offset)
                                                              : Span{entry.name_offset, entry.name_size};
        if (entry.options_offset != 0) code.ptxas_options = rest.slice(offset, size).view();
        rest = rest.from(std::max<std::uint64_t>(sizeof entry, round_up(std::uint64_t{offset} + size + 1, 8)));
    }
}

Module read_entries(Bytes bytes) {
    Module module;
    while (bytes.size() > 0) {
        const auto entry = bytes.read<EntryHeader>(0);
        if (entry.header_size < sizeof entry) throw InputError{"damaged: a fatbin entry's header is too short"};
        const auto payload = bytes.slice(entry.header_size, entry.payload_size);
        auto code = read_code(entry, payload);
        if (code.target.is_ptx() && entry.options_offset != 0) {
            const auto [offset, size] = bytes.read<Span>(entry.options_offset);
            code.ptxas_options = bytes.slice(offset, size).view();
        }
        if (entry.kind == kind_concatenation && entry.code_version == 1) {
            add_parts(module, code, bytes.slice(0, entry.header_size).from(entry.options_offset));
        } else {
            module.push_back(code);
        }
        bytes = bytes.from(entry.header_size + entry.payload_size);
    }
    // Beside other code, LTO-IR is only for a later link.
    const auto is_lto = [](const Code& code) { return code.target.form == Target::Form::lto_ir; };
    if (!std::ranges::all_of(module, is_lto)) std::erase_if(module, is_lto);
    return module;
}

// The fatbins stand one after another, as they do in a program's .nv_fatbin section.
std::vector<Module> fatbin_modules(Bytes bytes) {
    std::vector<Module> modules;
    while (bytes.size() > 0) {
        const auto header = bytes.read<FatbinHeader>(0);
        if (!starts_fatbin(bytes) || header.header_size < sizeof header) {
            throw InputError{"damaged: a fatbin has no valid header"};
        }
        modules.push_back(read_entries(bytes.slice(header.header_size, header.payload_size)));
        bytes = bytes.from(header.header_size + header.payload_size);
        bytes = bytes.from(std::min(bytes.view().find_first_not_of('\0'), bytes.size()));  // The linker's padding.
    }
    return modules;
}

// What nvcc registers with the runtime, which passes it on to the driver.
struct FatbinWrapper {
    static constexpr std::string_view magic = "\xb1\x43\x62\x46";

    std::uint32_t magic_number;
    std::uint32_t version;
    const void* fatbin;
};

template <class Header>
Header header_at(const char* image) {
    Header header;
    std::memcpy(&header, image, sizeof header);
    return header;
}

// A linked file keeps its relocatable code too, but only the linked code runs.
std::vector<Module> modules_of_host_file(const Elf& elf) {
    for (const auto* name : {".nv_fatbin", "__nv_relfatbin"}) {
        if (const auto* section = elf.find_section(name)) return fatbin_modules(elf.contents(*section));
    }
    return {};
}

std::vector<Module> modules_of_archive(Bytes archive) {
    if (archive.view().starts_with(thin_magic)) throw InputError{"a thin archive holds only the names of its objects"};
    std::vector<Module> modules;
    for (std::uint64_t at = SARMAG; at < archive.size();) {
        const auto header = archive.read<ar_hdr>(at);
        const std::string_view digits{header.ar_size, sizeof header.ar_size};
        const auto size = whole_number<std::uint64_t>(digits.substr(0, digits.find(' ')));
        if (!size || std::string_view{header.ar_fmag, sizeof header.ar_fmag} != ARFMAG) {
            throw InputError{format("damaged: the static library has no valid header at offset {}", at)};
        }
        const auto member = archive.slice(at + sizeof header, *size);
        if (Elf::starts(member)) std::ranges::move(modules_of_host_file(Elf{member}), std::back_inserter(modules));
        at += sizeof header + round_up(*size, 2);
    }
    return modules;
}

}  // namespace

bool starts_archive(Bytes bytes) { return bytes.view().starts_with(ARMAG) || bytes.view().starts_with(thin_magic); }

bool starts_fatbin(Bytes bytes) {
    return bytes.size() >= sizeof(std::uint32_t) && bytes.read<std::uint32_t>(0) == FatbinHeader::expected_magic;
}

Unpacked::Unpacked(const Code& code) : bytes_{code.stored} {
    if (code.packing != Code::Packing::plain) unpack(code);
    if (code.part) bytes_ = bytes_.slice(code.part->offset, code.part->size);
}

void Unpacked::unpack(const Code& code) {
    if (std::max(code.unpacked_size, code.stored.size()) > largest_unpacked) {
        throw InputError{
            format("its code for {} claims {} bytes, over our limit of 1 GiB", code.target.name(), code.unpacked_size)};
    }
    buffer_ = std::make_unique_for_overwrite<char[]>(code.unpacked_size);
    const std::span buffer{buffer_.get(), code.unpacked_size};
    const auto packed = code.stored.view();
    const std::size_t size = code.packing == Code::Packing::zstd
                                 ? ZSTD_decompress(buffer.data(), buffer.size(), packed.data(), packed.size())
                                 : LZ4_decompress_safe(packed.data(), buffer.data(), static_cast<int>(packed.size()),
                                                       static_cast<int>(buffer.size()));
    // Both libraries report failure as a small negative number.
    if (size > buffer.size()) throw InputError{format("damaged: its code for {} does not unpack", code.target.name())};
    bytes_ = Bytes{{buffer.data(), size}};
}

std::vector<Module> modules_of(Bytes image) {
    if (image.size() == 0) throw InputError{"it is empty"};
    if (starts_fatbin(image)) return fatbin_modules(image);
    std::vector<Module> modules;
    if (starts_archive(image)) {
        modules = modules_of_archive(image);
    } else if (Elf::starts(image)) {
        const Elf elf{image};
        if (is_cubin(elf)) return {{Code{cubin_target(elf), image}}};
        modules = modules_of_host_file(elf);
    } else if (const auto target = ptx_target(image.view())) {
        return {{Code{.target = *target, .stored = image, .ptx_version = ptx_version(image.view())}}};
    } else {
        refuse_compressed_or_utf16(image.view());
        throw InputError{"not a cubin, a fatbin, PTX, an ELF file or a static library"};
    }
    if (modules.empty()) throw NoCudaCode{"it holds no CUDA code"};
    return modules;
}

const Code* code_for(const Module& module, ComputeCapability device) {
    const auto rank = [](const Target& target) {
        return std::tuple{!target.is_ptx(), target.capability, target.reach};
    };
    const Code* best = nullptr;
    for (const auto& code : module) {
        if (code.target.is_readable() && code.target.runs_on(device) &&
            (!best || rank(code.target) > rank(best->target)))
            best = &code;
    }
    return best;
}

std::vector<Kernel> kernels_of(const Code& code) {
    if (!code.target.is_readable()) return {};
    const Unpacked unpacked{code};
    const auto bytes = unpacked.bytes();
    if (!code.target.is_ptx()) return cubin_kernels(Elf{bytes});
    const auto outline = ptx::outline_of(bytes.view());
    std::vector<Kernel> kernels;
    kernels.reserve(outline.kernels.size());
    for (const auto symbol : outline.kernels) kernels.push_back(ptx::declared_kernel(outline, symbol));
    return kernels;
}

const Code* source_of_ptx(const Module& module, const Code& running, std::uint64_t largest) {
    const Target own{running.target.capability, running.target.reach, Target::Form::ptx};
    const auto ptx = running.target.is_ptx() ? module.end() : std::ranges::find(module, own, &Code::target);
    if (ptx != module.end() && ptx->size() <= largest) return &*ptx;
    return (running.target.is_ptx() || running.may_hold_ptx) && running.size() <= largest ? &running : nullptr;
}

std::string_view accepted_image(const void* image) {
    const auto* start = static_cast<const char*>(image);
    std::string_view magic{start, strnlen(start, 4)};
    if (magic == FatbinWrapper::magic) {
        start = static_cast<const char*>(header_at<FatbinWrapper>(start).fatbin);
        magic = {start, strnlen(start, 4)};
    }
    if (starts_fatbin(Bytes{magic})) {
        const auto header = header_at<FatbinHeader>(start);
        return {start, header.header_size + header.payload_size};
    }
    if (!Elf::starts(Bytes{magic})) return start;
    // The compiler puts the tables of sections and segments last.
    const auto header = header_at<Elf64_Ehdr>(start);
    return {start, std::max(header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize,
                            header.e_phoff + std::uint64_t{header.e_phnum} * header.e_phentsize)};
}

}  // namespace launchcheck
