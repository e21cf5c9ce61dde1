#include "binary/cubin.h"

#include <algorithm>
#include <unordered_map>

namespace launchcheck {
namespace {

constexpr std::uint8_t symbol_is_kernel = 0x10;  // In st_other.
constexpr std::uint32_t reserved_shared = 1024;
constexpr std::uint32_t most_parameters = 32764;  // Each takes at least a byte, and they may take so many.

// The ids of the records in .nv.info sections that we use.
enum class Info : std::uint8_t {
    max_threads = 0x05,
    required_threads = 0x10,
    parameter = 0x17,
    register_count = 0x2f,
    cluster_size = 0x3d,
    explicit_cluster = 0x3e,
    max_cluster_rank = 0x3f,
    large_parameter = 0x45,  // Stands for `parameter` when the parameters take more than 4 KiB.
    barrier_count = 0x4c,
    blocks_are_clusters = 0x5b,
};

// A record is a format byte, an id byte and a 16-bit value. In format 4 the value is the size of a payload that
// follows.
struct Record {
    std::uint8_t id;
    std::uint16_t value;
    Bytes payload;
};

std::vector<Record> records(const Elf& cubin, const Elf::Section* section) {
    constexpr std::uint8_t sized = 4;
    const auto bytes = section ? cubin.contents(*section) : Bytes{};
    std::vector<Record> result;
    for (std::uint64_t at = 0; at < bytes.size(); at += 4 + result.back().payload.size()) {
        const auto format = bytes.read<std::uint8_t>(at);
        if (format == 0 || format > sized) {
            throw InputError{text("damaged: a record in {} has the unknown format {}", section->name, format)};
        }
        const auto value = bytes.read<std::uint16_t>(at + 2);
        result.push_back({bytes.read<std::uint8_t>(at + 1), value, bytes.slice(at + 4, format == sized ? value : 0)});
    }
    return result;
}

Dim3 read_size(Bytes payload) {
    const auto size = payload.read<Dim3>(0);
    if (size.has_zero()) throw InputError{"damaged: a kernel declares a size of 0"};
    return size;
}

// The payload is an index that we do not need, a 16-bit ordinal, a 16-bit offset and a word that holds the size.
void add_parameter(Kernel& kernel, Bytes payload, std::uint32_t size) {
    const auto ordinal = payload.read<std::uint16_t>(4);
    if (ordinal >= most_parameters) throw InputError{text("damaged: a kernel has a parameter number {}", ordinal)};
    if (ordinal >= kernel.parameters.size()) kernel.parameters.resize(ordinal + 1);
    kernel.parameters[ordinal] = {payload.read<std::uint16_t>(6), size};
}

void apply(Kernel& kernel, const Record& record) {
    const auto& payload = record.payload;
    switch (static_cast<Info>(record.id)) {
        case Info::max_threads:
            kernel.launch_bounds = to_dimension(read_size(payload).volume());
            break;
        case Info::required_threads:
            kernel.required_block = read_size(payload);
            break;
        case Info::cluster_size:
            kernel.required_cluster = read_size(payload);
            break;
        case Info::explicit_cluster:
            kernel.needs_cluster = true;
            break;
        case Info::max_cluster_rank:
            kernel.max_cluster_blocks = payload.read<std::uint32_t>(0);
            break;
        case Info::blocks_are_clusters:
            kernel.grid_counts_clusters = true;
            break;
        case Info::barrier_count:
            kernel.barriers = record.value;
            break;
        case Info::parameter:
            add_parameter(kernel, payload, payload.read<std::uint32_t>(8) >> 18);
            break;
        case Info::large_parameter:
            add_parameter(kernel, payload, payload.read<std::uint16_t>(8));
            break;
        default:
            break;
    }
}

// A cubin has a few sections for each of what may be thousands of kernels.
class SectionIndex {
public:
    explicit SectionIndex(const Elf& elf) {
        for (const auto& section : elf.sections()) by_name_.emplace(section.name, &section);
    }

    const Elf::Section* find(const std::string& name) const {
        const auto found = by_name_.find(name);
        return found == by_name_.end() ? nullptr : found->second;
    }

private:
    std::unordered_map<std::string_view, const Elf::Section*> by_name_;
};

Kernel read_kernel(const Elf& cubin, const SectionIndex& sections, std::string_view symbol) {
    Kernel kernel{.symbol = std::string{symbol}, .image_read = true};
    const auto* code = sections.find(".text." + kernel.symbol);
    const auto* info = sections.find(".nv.info." + kernel.symbol);
    if (!code || !info) throw InputError{text("damaged: the sections of kernel {} are missing", symbol)};
    cubin.contents(*code);

    // Older toolkits keep these two in the code section's header. A record overrides them.
    if (const auto registers = code->header.sh_info >> 24; registers != 0) kernel.registers = registers;
    kernel.barriers = static_cast<std::uint32_t>(code->header.sh_flags >> 20) & 0x1f;

    const auto* shared = sections.find(".nv.shared." + kernel.symbol);
    kernel.static_shared = shared ? to_dimension(shared->header.sh_size) : 0;
    for (const auto& record : records(cubin, info)) apply(kernel, record);
    return kernel;
}

}  // namespace

// ELF ABI 7 keeps the architecture in the first byte of e_flags, and ABI 8 in the second.
Target cubin_target(const Elf& cubin) {
    constexpr std::uint32_t abi7_architecture_specific = 0x800;
    constexpr std::uint8_t compat_architecture_specific = 9;
    const auto flags = cubin.header().e_flags;
    const bool abi7 = cubin.header().e_ident[EI_ABIVERSION] <= 7;
    const auto compat = records(cubin, cubin.find_section(".nv.compat"));
    const bool specific =
        abi7 ? (flags & abi7_architecture_specific) != 0 : std::ranges::any_of(compat, [](auto& record) {
            return record.id == compat_architecture_specific && record.value != 0;
        });
    return {ComputeCapability::from_number((abi7 ? flags : flags >> 8) & 0xff),
            specific ? Target::Reach::architecture : Target::Reach::usual};
}

std::vector<Kernel> cubin_kernels(const Elf& cubin) {
    const SectionIndex sections{cubin};
    const auto* table = sections.find(".symtab");
    if (!table) throw InputError{"damaged: the cubin has no symbol table"};
    const auto symbols = cubin.contents(*table);
    const auto names = cubin.contents(cubin.section(table->header.sh_link));

    std::unordered_map<std::uint64_t, std::uint32_t> registers_by_symbol;
    for (const auto& record : records(cubin, sections.find(".nv.info"))) {
        if (static_cast<Info>(record.id) != Info::register_count) continue;
        registers_by_symbol[record.payload.read<std::uint32_t>(0)] = record.payload.read<std::uint32_t>(4);
    }

    std::vector<Kernel> kernels;
    for (std::uint64_t index = 0; index < symbols.size() / sizeof(Elf64_Sym); ++index) {
        const auto symbol = symbols.read<Elf64_Sym>(index * sizeof(Elf64_Sym));
        const bool is_kernel = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & symbol_is_kernel) != 0;
        if (!is_kernel || symbol.st_shndx == SHN_UNDEF) continue;
        kernels.push_back(read_kernel(cubin, sections, names.string_at(symbol.st_name)));
        if (const auto count = registers_by_symbol.find(index); count != registers_by_symbol.end()) {
            kernels.back().registers = count->second;
        }
    }
    // From sm_90 on, a linked cubin counts the driver's reserve into each kernel's shared memory. The driver does not.
    if (cubin.header().e_type == ET_EXEC && cubin_target(cubin).capability.major >= 9) {
        for (auto& kernel : kernels) *kernel.static_shared -= std::min(*kernel.static_shared, reserved_shared);
    }
    return kernels;
}

}  // namespace launchcheck
