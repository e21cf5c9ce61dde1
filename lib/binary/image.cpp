#include "binary/image.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "binary/cubin.h"
#include "binary/ptx.h"

namespace launchcheck {
namespace {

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

}  // namespace

std::vector<Module> modules_of(Bytes image) {
    if (image.size() == 0) throw InputError{"it is empty"};
    if (starts_fatbin(image)) return fatbin_modules(image);
    if (!Elf::starts(image)) {
        if (const auto target = ptx_target(image.view())) return {{Code{*target, image}}};
        throw InputError{"not a cubin, a fatbin, PTX or an ELF file"};
    }
    const Elf elf{image};
    if (is_cubin(elf)) return {{Code{cubin_target(elf), image}}};
    for (const auto* name : {".nv_fatbin", "__nv_relfatbin"}) {
        if (const auto* section = elf.find_section(name)) return fatbin_modules(elf.contents(*section));
    }
    throw InputError{"it holds no CUDA code"};
}

const Code* code_for(const Module& module, ComputeCapability device) {
    const auto rank = [](const Target& target) { return std::tuple{!target.is_ptx, target.capability, target.reach}; };
    const Code* best = nullptr;
    for (const auto& code : module) {
        if (code.target.runs_on(device) && (!best || rank(code.target) > rank(best->target))) best = &code;
    }
    return best;
}

std::vector<Kernel> kernels_of(const Code& code) {
    std::string buffer;
    const auto bytes = unpacked(code, buffer);
    return code.target.is_ptx ? ptx_kernels(bytes.view()) : cubin_kernels(Elf{bytes});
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
