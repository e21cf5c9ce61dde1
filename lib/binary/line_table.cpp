// ptxas writes .debug_line in 32-bit DWARF 2.

#include "binary/line_table.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>
#include <vector>

namespace launchcheck {
namespace {

class Cursor {
public:
    explicit Cursor(Bytes bytes) : rest_{bytes} {}

    bool at_end() const { return rest_.size() == 0; }

    Bytes take(std::uint64_t size) {
        const auto part = rest_.slice(0, size);
        rest_ = rest_.from(size);
        return part;
    }

    template <class Value>
    Value read() {
        return take(sizeof(Value)).template read<Value>(0);
    }

    std::string_view string() {
        const auto result = rest_.string_at(0);
        take(result.size() + 1);
        return result;
    }

    // LEB128. A negative number comes back wrapped round.
    std::uint64_t number(bool is_signed = false) {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const auto byte = read<std::uint8_t>();
            value |= std::uint64_t{byte & 0x7fU} << shift;
            if ((byte & 0x80) != 0) continue;
            return is_signed && (byte & 0x40) != 0 ? value | ~std::uint64_t{0x7f} << shift : value;
        }
        throw InputError{"damaged: a number in its line table is too long"};
    }

private:
    Bytes rest_;
};

struct Header {
    struct File {
        std::string_view name;
        std::uint64_t folder;
        std::time_t modified_at;  // When ptxas saw it, or 0.
    };

    std::uint8_t instruction_size;
    std::int8_t line_base;
    std::uint8_t line_range;
    std::uint8_t first_special;
    Bytes operand_counts;
    std::vector<std::string_view> folders{""};
    std::vector<File> files{{}};

    std::string path(std::uint64_t index) const {
        if (index >= files.size()) throw InputError{"damaged: its line table names a file that it does not list"};
        const auto [name, folder, modified_at] = files[index];
        const bool alone = folder == 0 || folder >= folders.size() || name.starts_with('/');
        return alone ? std::string{name} : format("{}/{}", folders[folder], name);
    }
};

Header read_header(Cursor cursor) {
    const auto instruction_size = cursor.read<std::uint8_t>();
    cursor.take(1);  // Whether rows begin statements.
    Header header{instruction_size, cursor.read<std::int8_t>(), cursor.read<std::uint8_t>(),
                  cursor.read<std::uint8_t>()};
    if (header.line_range == 0 || header.first_special == 0)
        throw InputError{"damaged: its line table has no valid header"};
    header.operand_counts = cursor.take(header.first_special - 1);
    for (auto name = cursor.string(); !name.empty(); name = cursor.string()) header.folders.push_back(name);
    for (auto name = cursor.string(); !name.empty(); name = cursor.string()) {
        header.files.push_back({name, cursor.number(), static_cast<std::time_t>(cursor.number())});
        cursor.number();  // Its size.
    }
    return header;
}

struct LineRow {
    std::uint64_t address = 0;
    std::uint64_t file = 1;
    std::uint64_t line = 1;
    bool ends_sequence = false;
};

// Runs one instruction of the table's program. True if that makes `row` a row of the table.
bool step(const Header& header, Cursor& program, LineRow& row) {
    enum : std::uint8_t { extended, copy, advance_address, advance_line, set_file, add_constant = 8, add_fixed };
    enum : std::uint8_t { end_sequence = 1, set_address };
    const auto advance = [&](std::uint64_t steps) { row.address += steps * header.instruction_size; };
    const auto opcode = program.read<std::uint8_t>();
    if (opcode >= header.first_special) {
        advance((opcode - header.first_special) / header.line_range);
        row.line += header.line_base + (opcode - header.first_special) % header.line_range;
        return true;
    }
    switch (opcode) {
        case extended: {
            const auto body = program.take(program.number());
            if (body.read<std::uint8_t>(0) == set_address) row.address = body.read<std::uint64_t>(1);
            return row.ends_sequence = body.read<std::uint8_t>(0) == end_sequence;
        }
        case advance_address:
            advance(program.number());
            break;
        case advance_line:
            row.line += program.number(true);
            break;
        case set_file:
            row.file = program.number();
            break;
        case add_constant:
            advance((255 - header.first_special) / header.line_range);
            break;
        case add_fixed:
            row.address += program.read<std::uint16_t>();
            break;
        default:
            for (auto count = header.operand_counts.read<std::uint8_t>(opcode - 1); count > 0; --count)
                program.number();
    }
    return opcode == copy;
}

// One function's rows, by rising address. The last marks its end.
struct Sequence {
    std::shared_ptr<const Header> header;
    std::vector<LineRow> rows;

    const LineRow* row_at(std::uint64_t address) const {
        const auto after = std::ranges::upper_bound(rows, address, {}, &LineRow::address);
        return after == rows.begin() || after == rows.end() ? nullptr : &*std::prev(after);
    }
};

// Visits the header and the program of each unit of a table.
template <class Visit>
void for_each_unit(const Elf& cubin, std::string_view table, const Visit& visit) {
    constexpr std::uint16_t last_with_this_header = 3;
    const auto* section = cubin.find_section(table);
    for (Cursor units{section ? cubin.contents(*section) : Bytes{}}; !units.at_end();) {
        Cursor unit{units.take(units.read<std::uint32_t>())};
        if (unit.read<std::uint16_t>() > last_with_this_header) continue;
        auto header = read_header(Cursor{unit.take(unit.read<std::uint32_t>())});
        visit(std::make_shared<const Header>(std::move(header)), unit);
    }
}

std::vector<Sequence> sequences_in(const Elf& cubin, std::string_view table) {
    std::vector<Sequence> sequences;
    for_each_unit(cubin, table, [&](const std::shared_ptr<const Header>& header, Cursor unit) {
        std::vector<LineRow> rows;
        for (LineRow row; !unit.at_end();) {
            if (!step(*header, unit, row)) continue;
            rows.push_back(row);
            if (!row.ends_sequence) continue;
            sequences.push_back({header, std::exchange(rows, {})});
            row = {};
        }
    });
    return sequences;
}

// Newer Tritons give each line of inline assembly the next source line. A load is such a block: a move for each
// result, and then the load. In a cubin's PTX comments and directives are empty lines, and only LLVM's own
// instructions have a tab.
class LineDrift {
public:
    // Takes the PTX's next line, and says by how much its source line is too high.
    std::uint64_t of(std::string_view line) {
        if (line.empty()) {
            ++empty_lines_;
            return 0;
        }
        const bool is_assembly = !contains_any(line, {"\t"});
        const bool is_continuation = after_move_ && is_assembly && empty_lines_ <= 1;
        drift_ = is_continuation ? drift_ + empty_lines_ : 0;
        after_move_ = is_assembly && line.starts_with("mov.") && (is_continuation || empty_lines_ > 1);
        empty_lines_ = 0;
        return drift_;
    }

private:
    std::uint64_t drift_ = 0;
    std::uint64_t empty_lines_ = 0;
    bool after_move_ = false;
};

}  // namespace

std::optional<Frame> source_line(const Elf& cubin, std::uint64_t address) {
    for (const auto& sequence : sequences_in(cubin, ".debug_line")) {
        const auto* row = sequence.row_at(address);
        if (!row) continue;
        Frame frame{sequence.header->path(row->file), to_dimension(row->line)};
        frame.built_at = sequence.header->files[row->file].modified_at;
        return frame;
    }
    return std::nullopt;
}

SourceTimes source_times(const Elf& cubin) {
    SourceTimes times;
    for_each_unit(cubin, ".debug_line", [&](const std::shared_ptr<const Header>& header, Cursor /*program*/) {
        for (std::size_t i = 1; i < header->files.size(); ++i) {
            if (const auto time = header->files[i].modified_at) times[header->path(i)] = time;
        }
    });
    return times;
}

// One table leads from machine code to the PTX's lines, and the other to the source's. Their addresses are not
// relocated, but they have the functions in the same order.
std::string with_source_lines(const Elf& cubin, const std::string& ptx) {
    const auto to_ptx = ptx.empty() ? std::vector<Sequence>{} : sequences_in(cubin, ".nv_debug_line_sass");
    const auto to_source = to_ptx.empty() ? std::vector<Sequence>{} : sequences_in(cubin, ".debug_line");
    const auto end_of = [](const Sequence& each) { return each.rows.back().address; };
    if (to_ptx.empty() || !std::ranges::equal(to_ptx, to_source, {}, end_of, end_of)) return ptx;

    std::map<std::string, std::size_t> files;
    std::map<std::uint64_t, std::pair<std::size_t, std::uint64_t>> places;  // By the PTX's line, from 1.
    for (std::size_t i = 0; i < to_ptx.size(); ++i) {
        for (const auto& row : to_ptx[i].rows) {
            const auto* source = row.ends_sequence ? nullptr : to_source[i].row_at(row.address);
            if (!source) continue;
            const auto file = files.try_emplace(to_source[i].header->path(source->file), files.size() + 1).first;
            places.try_emplace(row.line, file->second, source->line);
        }
    }
    std::string result;
    std::uint64_t number = 0;
    LineDrift drift;
    for (const auto line : split(ptx, '\n')) {
        const auto excess = drift.of(line);
        const auto place = places.find(++number);
        // A function's first row is for the brace that opens its body.
        const bool opens = trimmed(line) == "{";
        const auto directive = place == places.end() || !(opens || line.ends_with(';')) || line.starts_with(')')
                                   ? ""
                                   : format(".loc {} {} 0\n", place->second.first,
                                            place->second.second - std::min(excess, place->second.second));
        result += opens ? format("{}\n{}", line, directive) : format("{}{}\n", directive, line);
    }
    for (const auto& [path, index] : files) result += format(".file {} \"{}\"\n", index, path);
    return result;
}

}  // namespace launchcheck
