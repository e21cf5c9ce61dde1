#include "typed_arguments.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>

#include "npy_file.h"
#include "ptx/data_use.h"
#include "settings/settings.h"

namespace launchcheck {
namespace {

// Each buffer lies far from the others.
constexpr unsigned buffer_bits = 48;

bool is_npy(std::string_view item) { return lower_case(item).ends_with(".npy"); }

// A file's name keeps the spaces within it.
std::vector<std::string> items_in(std::string_view typed) {
    std::vector<std::string> items;
    for (const auto part : trimmed(typed).empty() ? std::vector<std::string_view>{} : split(typed, ',')) {
        auto& item = items.emplace_back(trimmed(part));
        if (!is_npy(item)) std::erase_if(item, [](char each) { return each == ' ' || each == '\t'; });
    }
    return items;
}

std::uint64_t number_in(const std::string& item, std::uint32_t bytes) {
    const bool is_negative = item.starts_with('-');
    const auto most = bytes == 8 ? UINT64_MAX : (std::uint64_t{1} << 8 * bytes) - 1;
    const auto size = parse_number("--args", std::string_view{item}.substr(is_negative ? 1 : 0), 0,
                                   is_negative ? most / 2 + 1 : most);
    return is_negative ? -size : size;
}

bool is_fraction(std::string_view item) {
    const bool has_suffix = item.ends_with('f');
    if (has_suffix) item.remove_suffix(1);
    double value = 0;
    if (item.find_first_of(".eE") == std::string_view::npos ||
        std::from_chars(item.begin(), item.end(), value).ptr != item.end())
        return false;
    // Taken for a float, a count would silently be unknown.
    if (!has_suffix && item.find('.') == std::string_view::npos && value == std::floor(value) &&
        std::abs(value) < 0x1p64)
        throw InputError{format("--args: '{0}' could be an integer or a float; write {1:.0f} or {1:.1f}", item, value)};
    return true;
}

// Returns its size.
std::uint64_t add_contents(Snapshot& snapshot, const std::string& path, Parameter parameter, std::uint64_t address) {
    auto [array, bytes] = naming_file(path, [&] { return read_npy(read_whole_file(path, largest_npy_file)); });
    array.label = format("`{}`", std::filesystem::path{path}.stem().string());
    array.address = address;
    array.parameter = parameter.offset;
    snapshot.given.arrays.push_back(std::move(array));
    return snapshot.data.emplace_back(BufferData{"", address, std::move(bytes)}).bytes.size();
}

void mark_written_data(Snapshot& snapshot) {
    const auto& code = *snapshot.code;
    if (snapshot.data.empty() || !code.program) return;
    const Arguments arguments{{}, snapshot.arguments};
    for (const auto& source :
         ptx::data_use_of(*code.program, *code.outline, snapshot.kernel.symbol, code.launched_from).sources) {
        for (auto& data : snapshot.data) {
            if (!source.variable && source.is_written && arguments.word_at(source.offset) == data.address)
                data.may_be_written = true;
        }
    }
}

}  // namespace

void add_typed_arguments(Snapshot& snapshot, std::string_view typed) {
    constexpr std::string_view buffer = "buffer:";
    const auto& parameters = snapshot.kernel.parameters.value();
    const auto items = items_in(typed);
    if (items.size() != parameters.size())
        throw InputError{format("--args has {}, and the kernel has {}", counted(items.size(), "value"),
                                counted(parameters.size(), "parameter"))};
    snapshot.unknown_arguments.resize(items.size());
    auto& buffers = snapshot.buffers;
    for (std::size_t i = 0; i < items.size(); ++i) {
        const auto [offset, size] = parameters[i];
        // No floating-point arithmetic is followed.
        snapshot.unknown_arguments[i] = items[i] == "?" || is_fraction(items[i]);
        if (snapshot.unknown_arguments[i]) continue;
        const bool is_buffer = items[i].starts_with(buffer) || is_npy(items[i]);
        if (size > 8 || (is_buffer && size != 8))
            throw InputError{format("--args: parameter {} has {}, so it cannot be '{}'; ? stands for any value", i,
                                    counted(size, "byte"), items[i])};
        if (is_buffer) {
            const auto address = (buffers.size() + 1) << buffer_bits;
            buffers.push_back({address, is_npy(items[i]) ? add_contents(snapshot, items[i], parameters[i], address)
                                                         : parse_bytes("--args", items[i].substr(buffer.size()),
                                                                       std::uint64_t{1} << (buffer_bits - 2))});
        }
        if (is_buffer && buffers.back().size == 0)
            throw InputError{format("--args: parameter {} is a buffer of no bytes; for a null pointer, write 0", i)};
        const auto value = is_buffer ? buffers.back().base : number_in(items[i], size);
        snapshot.arguments.resize(std::max<std::size_t>(snapshot.arguments.size(), std::size_t{offset} + size));
        std::memcpy(&snapshot.arguments[offset], &value, size);
    }
    mark_written_data(snapshot);
}

}  // namespace launchcheck
