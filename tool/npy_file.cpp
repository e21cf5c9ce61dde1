// After a magic word, a version and a length, the file has a Python dictionary as text, and then the elements.

#include "npy_file.h"

#include <cstring>
#include <map>

#include "model/input.h"
#include "model/text.h"

namespace launchcheck {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

InputError damaged_npy() { return InputError{"the .npy file's header is damaged"}; }

// The text from after "'key':" on.
std::string_view entry_of(std::string_view header, std::string_view key) {
    const auto start = header.find(format("'{}':", key));
    if (start == std::string_view::npos) throw damaged_npy();
    return trimmed(header.substr(start + key.size() + 3));
}

// From such as '<i4'.
void set_type(GivenArray& array, std::string_view entry) {
    static const std::map<char, std::string_view> names{
        {'b', "bool"}, {'c', "complex"}, {'f', "float"}, {'i', "int"}, {'u', "uint"}};
    const auto code = entry.starts_with('\'') ? entry.substr(1, entry.find('\'', 1) - 1) : "";
    const auto bytes = code.size() > 2 ? whole_number<std::uint8_t>(code.substr(2)) : std::nullopt;
    if (bytes.value_or(0) == 0 || !names.contains(code[1]))
        throw InputError{"the array holds no plain numbers; save it as one of int32, float32 or the like"};
    if (code[0] == '>') throw InputError{"the array is big-endian, and a GPU is not; convert it with astype"};
    array.type_name = code[1] == 'b' ? "bool" : format("{}{}", names.at(code[1]), 8 * *bytes);
    array.type = {kind_named(array.type_name), *bytes};
}

// Returns the bytes of all elements.
std::uint64_t set_dimensions(GivenArray& array, std::string_view entry, bool is_column_major) {
    constexpr std::size_t most_dimensions = 64;  // NumPy's own limit.
    const auto end = entry.find(')');
    if (!entry.starts_with('(') || end == std::string_view::npos) throw damaged_npy();
    auto& dimensions = array.dimensions;
    for (const auto side : split(entry.substr(1, end - 1), ',')) {
        if (trimmed(side).empty()) continue;
        const auto size = whole_number<std::uint64_t>(trimmed(side));
        if (!size || dimensions.size() == most_dimensions) throw damaged_npy();
        dimensions.push_back({*size});
    }
    std::uint64_t bytes = array.type.bytes;
    for (std::size_t i = 0; i < dimensions.size(); ++i) {
        auto& [size, stride] = dimensions[is_column_major ? i : dimensions.size() - 1 - i];
        stride = static_cast<std::int64_t>(bytes);
        bytes = saturating_product(bytes, size);
    }
    return bytes;
}

}  // namespace

NpyArray read_npy(std::string_view file) {
    constexpr std::size_t length_offset = 8;
    if (!file.starts_with(npy_magic)) {
        refuse_compressed(file);
        throw InputError{"not a .npy file, as numpy.save writes them"};
    }
    const std::size_t header_offset =
        length_offset + (file.size() > npy_magic.size() && file[npy_magic.size()] == 1 ? 2 : 4);
    if (file.size() < header_offset) throw damaged_npy();
    std::uint32_t length = 0;
    std::memcpy(&length, &file[length_offset], header_offset - length_offset);
    if (length > file.size() - header_offset) throw damaged_npy();
    const auto header = file.substr(header_offset, length);
    const auto elements = file.substr(header_offset + length);

    GivenArray array;
    set_type(array, entry_of(header, "descr"));
    const auto bytes =
        set_dimensions(array, entry_of(header, "shape"), entry_of(header, "fortran_order").starts_with("True"));
    if (bytes != elements.size())
        throw InputError{format("the file has {} of elements, which does not fit its type, {}",
                                counted(elements.size(), "byte"), array.type_and_shape())};
    return {array, std::string{elements}};
}

}  // namespace launchcheck
