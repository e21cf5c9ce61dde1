// ptxas writes .debug_line in 32-bit DWARF 2.

#include "binary/line_table.h"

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
        const auto [name, folder] = files[index];
        const bool alone = folder == 0 || folder >= folders.size() || name.starts_with('/');
        return alone ? std::string{name} : text("{}/{}", folders[folder], name);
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
        header.files.push_back({name, cursor.number()});
        cursor.number();  // Its time and size.
        cursor.number();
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

}  // namespace

std::optional<Frame> source_line(const Elf& cubin, std::uint64_t address) {
    constexpr std::uint16_t last_with_this_header = 3;
    const auto* section = cubin.find_section(".debug_line");
    for (Cursor units{section ? cubin.contents(*section) : Bytes{}}; !units.at_end();) {
        Cursor unit{units.take(units.read<std::uint32_t>())};
        if (unit.read<std::uint16_t>() > last_with_this_header) continue;
        const auto header = read_header(Cursor{unit.take(unit.read<std::uint32_t>())});
        LineRow previous{.ends_sequence = true};
        for (LineRow row; !unit.at_end();) {
            if (!step(header, unit, row)) continue;
            if (!previous.ends_sequence && previous.address <= address && address < row.address) {
                return Frame{header.path(previous.file), to_dimension(previous.line)};
            }
            previous = row;
            if (row.ends_sequence) row = {};
        }
    }
    return std::nullopt;
}

}  // namespace launchcheck
