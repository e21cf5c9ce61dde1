// A GPU core dump is an ELF file of tables: devices, their grids and multiprocessors, and in those blocks, warps and
// threads. A table's sh_link is its parent's section, and its sh_info its parent's row. Newer drivers append fields to
// a row. The toolkit's cudacoredump.h has the layouts.

#include "binary/core_dump.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "binary/cubin.h"
#include "model/symbol.h"

namespace launchcheck {
namespace {

enum class Table : std::uint32_t {
    cubin = SHT_LOUSER + 7,
    devices = SHT_LOUSER + 9,
    multiprocessors = SHT_LOUSER + 11,
    grids,
    blocks,
    warps,
    threads
};

struct DeviceRow {
    std::uint64_t name;
    std::array<std::uint64_t, 2> other_names;
    std::uint32_t index;
    std::array<std::uint32_t, 7> unused;
    ComputeCapability capability;
};

struct GridRow {
    std::uint64_t id;
    std::array<std::uint64_t, 2> unused;
    std::uint64_t entry;
    std::array<std::uint64_t, 5> more_unused;
    Dim3 grid;
    Dim3 block;
};

struct MultiprocessorRow {
    std::uint64_t id;
    std::uint32_t exception;  // From here on, only from CUDA 12.5's driver.
    std::uint32_t has_error_address;
    std::uint64_t error_address;
};

struct BlockRow {
    std::uint64_t grid;
    Dim3 index;
};

struct WarpRow {
    std::uint64_t error_address;
    std::array<std::uint32_t, 3> unused;
    std::uint32_t is_stopped;
    std::uint32_t has_error_address;
};

struct ThreadRow {
    std::uint64_t address;
    std::uint64_t offset;
    std::uint32_t lane;
    Dim3 index;
    std::uint32_t exception;
};

struct Row {
    std::uint64_t section = 0;
    std::uint64_t number = 0;
    Bytes bytes;

    // Fields that an older driver did not write are 0.
    template <class Fields>
    Fields as() const {
        std::string padded{bytes.view().substr(0, sizeof(Fields))};
        padded.resize(sizeof(Fields));
        return Bytes{padded}.read<Fields>(0);
    }
};

class Dump {
public:
    explicit Dump(Bytes bytes) : elf_{bytes} {
        std::uint64_t claimed = 0;
        for (const auto& section : elf_.sections()) {
            const auto& header = section.header;
            if (header.sh_type < SHT_LOUSER) continue;
            if ((claimed += elf_.contents(section).size()) > bytes.size())
                throw InputError{"damaged: its tables overlap"};
            tables_[{static_cast<Table>(header.sh_type), header.sh_link, header.sh_info}] =
                &section - elf_.sections().data();
        }
    }

    const Elf& elf() const { return elf_; }

    std::vector<Row> rows(Table table, const Row& parent) const {
        constexpr std::uint64_t smallest_row = 8;
        constexpr std::uint64_t most_rows = 65536;
        const auto found = tables_.find({table, parent.section, parent.number});
        if (found == tables_.end()) return {};
        const auto& section = elf_.section(found->second);
        const auto bytes = elf_.contents(section);
        const auto size = section.header.sh_entsize;
        if (size < smallest_row || bytes.size() / size > most_rows)
            throw InputError{format("damaged: {} has rows of {} bytes", section.name, size)};
        std::vector<Row> result;
        result.reserve(bytes.size() / size);
        for (std::uint64_t i = 0; i < bytes.size() / size; ++i)
            result.push_back({found->second, i, bytes.slice(i * size, size)});
        return result;
    }

private:
    Elf elf_;
    std::map<std::tuple<Table, std::uint64_t, std::uint64_t>, std::uint64_t> tables_;
};

// Where a device stopped. The more that is known of a stop, the better it ranks.
struct Stop {
    int rank = 0;
    std::uint32_t exception = 0;
    std::optional<std::uint64_t> address;
    bool address_is_exact = false;
    std::optional<BlockRow> block;
    std::optional<Dim3> thread;
};

void keep_better(Stop& best, const Stop& stop) {
    if (stop.rank > best.rank) best = stop;
}

Stop stop_in_warp(const Dump& dump, const Row& row, const BlockRow& block, const MultiprocessorRow& multiprocessor) {
    const auto warp = row.as<WarpRow>();
    Stop best;
    for (const auto& each : dump.rows(Table::threads, row)) {
        const auto thread = each.as<ThreadRow>();
        if (thread.exception == 0 && warp.is_stopped == 0) continue;
        const bool exact = warp.has_error_address != 0;
        keep_better(best,
                    {thread.exception != 0 ? 3 : 2, thread.exception != 0 ? thread.exception : multiprocessor.exception,
                     exact ? warp.error_address : thread.address, exact || warp.is_stopped != 0, block, thread.index});
    }
    return best;
}

Stop stop_in_device(const Dump& dump, const Row& device) {
    Stop best;
    for (const auto& row : dump.rows(Table::multiprocessors, device)) {
        const auto multiprocessor = row.as<MultiprocessorRow>();
        if (multiprocessor.exception != 0) {
            const bool exact = multiprocessor.has_error_address != 0;
            keep_better(best, {1, multiprocessor.exception,
                               exact ? std::optional{multiprocessor.error_address} : std::nullopt, exact});
        }
        for (const auto& block : dump.rows(Table::blocks, row)) {
            for (const auto& warp : dump.rows(Table::warps, block)) {
                keep_better(best, stop_in_warp(dump, warp, block.as<BlockRow>(), multiprocessor));
            }
        }
    }
    return best;
}

struct Function {
    std::string symbol;
    std::uint64_t entry = 0;
    Bytes cubin;
};

// The outermost one: a function that was not inlined may lie within its kernel's symbol.
std::optional<Function> function_at(const Dump& dump, std::uint64_t address) {
    for (const auto& section : dump.elf().sections()) {
        if (static_cast<Table>(section.header.sh_type) != Table::cubin) continue;
        const auto bytes = dump.elf().contents(section);
        const Elf cubin{bytes};
        const auto symbols = cubin.find_section(".symtab") ? cubin.symbols() : Elf::Symbols{};
        Elf64_Sym outermost{};
        for (std::uint64_t i = 0; i < symbols.size(); ++i) {
            const auto symbol = symbols.entry(i);
            const bool holds = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_value != 0 &&
                               address - symbol.st_value < symbol.st_size;
            if (holds && symbol.st_size > outermost.st_size) outermost = symbol;
        }
        if (outermost.st_size > 0) return Function{std::string{symbols.name(outermost)}, outermost.st_value, bytes};
    }
    return std::nullopt;
}

// A warp that has exited leaves no block, and then the address must tell its grid from the others.
std::optional<GridRow> grid_of(const std::vector<Row>& grids, const Stop& stop,
                               const std::optional<Function>& function) {
    for (const auto& row : grids) {
        const auto grid = row.as<GridRow>();
        if (stop.block ? grid.id == stop.block->grid : function ? grid.entry == function->entry : grids.size() == 1)
            return grid;
    }
    return std::nullopt;
}

Device dumped_device(const Dump& dump, const Row& row) {
    const auto device = row.as<DeviceRow>();
    const auto* names = dump.elf().find_section(".strtab");
    return {names ? std::string{dump.elf().contents(*names).string_at(device.name)} : "",
            static_cast<int>(device.index), device.capability};
}

Frame place_in(const Function& function, std::uint64_t address) {
    auto place = source_line(Elf{function.cubin}, address).value_or(Frame{.offset = address - function.entry});
    place.function = demangled(function.symbol);
    return place;
}

DumpedFault fault_of(const Dump& dump, const Row& row, const Stop& stop) {
    DumpedFault fault{.exception = stop.exception,
                      .device = dumped_device(dump, row),
                      .place_is_exact = stop.address_is_exact,
                      .thread_index = stop.thread};
    if (stop.block) fault.block_index = stop.block->index;
    auto function = stop.address ? function_at(dump, *stop.address) : std::nullopt;
    if (function) fault.place = place_in(*function, *stop.address);
    if (const auto grid = grid_of(dump.rows(Table::grids, row), stop, function)) {
        fault.launch = {grid->grid, grid->block};
        if (const auto kernel = function_at(dump, grid->entry)) function = kernel;
    }
    if (function) fault.symbol = function->symbol;
    return fault;
}

struct Census {
    std::uint64_t blocks = 0;
    std::map<std::set<std::uint64_t>, std::uint64_t> warps;  // By the addresses at which their threads stand.
};

std::vector<DumpedKernel::Stand> stands_of(const Dump& dump, const Census& census) {
    constexpr std::size_t most_addresses = 256;  // Each takes a search, and warps that hang stand at few.
    std::vector<DumpedKernel::Stand> stands;
    std::map<std::uint64_t, std::size_t> stand_at;
    for (const auto& [addresses, warps] : census.warps) {
        std::set<std::size_t> reached;
        for (const auto address : addresses) {
            if (!stand_at.contains(address)) {
                if (stand_at.size() == most_addresses) continue;
                const auto function = function_at(dump, address);
                const auto place = function ? place_in(*function, address) : Frame{.offset = address};
                stand_at[address] = std::ranges::find(stands, place, &DumpedKernel::Stand::place) - stands.begin();
                if (stand_at[address] == stands.size()) stands.push_back({place});
            }
            if (reached.insert(stand_at[address]).second) stands[stand_at[address]].warps += warps;
        }
    }
    std::ranges::stable_sort(stands, std::greater{}, &DumpedKernel::Stand::warps);
    return stands;
}

void add_running(const Dump& dump, const Row& device, std::vector<DumpedKernel>& running) {
    std::map<std::uint64_t, Census> by_grid;
    for (const auto& multiprocessor : dump.rows(Table::multiprocessors, device)) {
        for (const auto& block : dump.rows(Table::blocks, multiprocessor)) {
            auto& census = by_grid[block.as<BlockRow>().grid];
            ++census.blocks;
            for (const auto& warp : dump.rows(Table::warps, block)) {
                std::set<std::uint64_t> addresses;
                for (const auto& thread : dump.rows(Table::threads, warp))
                    addresses.insert(thread.as<ThreadRow>().address);
                ++census.warps[addresses];
            }
        }
    }
    for (const auto& row : dump.rows(Table::grids, device)) {
        const auto grid = row.as<GridRow>();
        const auto census = by_grid.extract(grid.id);
        if (!census) continue;
        running.push_back({dumped_device(dump, device),
                           function_at(dump, grid.entry).value_or(Function{}).symbol,
                           {grid.grid, grid.block},
                           census.mapped().blocks,
                           stands_of(dump, census.mapped())});
    }
}

}  // namespace

bool is_core_dump(Bytes bytes) {
    if (!Elf::starts(bytes)) return false;
    const auto header = bytes.read<Elf64_Ehdr>(0);
    return header.e_type == ET_CORE && header.e_machine == EM_CUDA;
}

CoreDump read_core_dump(Bytes bytes) {
    if (!is_core_dump(bytes)) throw InputError{"not a GPU core dump"};
    const Dump dump{bytes};
    const auto devices = dump.rows(Table::devices, {});
    if (devices.empty()) throw InputError{"damaged or cut short: the core dump has no table of devices"};
    for (const auto& device : devices) {
        if (const auto stop = stop_in_device(dump, device); stop.rank > 0) return {fault_of(dump, device, stop)};
    }
    CoreDump healthy;
    for (const auto& device : devices) add_running(dump, device, healthy.running);
    if (healthy.running.empty()) throw InputError{"the core dump records no fault and no running kernel"};
    return healthy;
}

}  // namespace launchcheck
