#include "model/arguments.h"

#include <algorithm>
#include <cstring>

#include "model/digest.h"
#include "model/text.h"

namespace launchcheck {

std::vector<Arguments::Word> Arguments::words() const {
    std::vector<Word> result;
    for (std::uint32_t index = 0; index < layout.size(); ++index) {
        const auto [start, size] = layout[index];
        const auto end = std::min<std::uint64_t>(std::uint64_t{start} + size, bytes.size());
        for (auto at = round_up(start, 8); at + 8 <= end; at += 8) {
            result.push_back({index, to_dimension(at - start), size, *word_at(at)});
        }
    }
    return result;
}

std::optional<std::uint64_t> Arguments::word_at(std::uint64_t offset) const {
    std::uint64_t word = 0;
    if (offset + sizeof word > bytes.size()) return std::nullopt;
    std::memcpy(&word, &bytes[offset], sizeof word);
    return word;
}

bool Arguments::has_same_values(const std::string& other_bytes) const {
    return bytes.size() == other_bytes.size() && std::ranges::all_of(layout, [&](const Parameter& each) {
               return each.offset >= bytes.size() ||
                      bytes.compare(each.offset, each.size, other_bytes, each.offset, each.size) == 0;
           });
}

std::string Arguments::listing() const {
    std::vector<std::string> parts;
    for (const auto [offset, size] : layout) {
        std::uint64_t value = 0;
        if (std::uint64_t{offset} + std::min<std::uint64_t>(size, sizeof value) > bytes.size()) {
            parts.emplace_back("...");
            break;
        }
        if (size > sizeof value) {
            parts.push_back(format("{{{} bytes}}", size));
            continue;
        }
        std::memcpy(&value, &bytes[offset], size);
        constexpr std::uint64_t likely_count = 1 << 29;  // A larger value is likelier an address or a float's bits.
        parts.push_back(value < likely_count ? format("{}", value) : format("{:#x}", value));
    }
    return joined(parts, ", ");
}

std::string to_text(const Arguments::Word& word) {
    return word.is_whole() ? format("argument {}", word.index)
                           : format("the field at byte {} of argument {}", word.offset, word.index);
}

NumberKind kind_named(std::string_view type) {
    if (type.starts_with("int") || type.starts_with("uint")) return NumberKind::integer;
    return type.starts_with("float") || type.starts_with("bfloat") ? NumberKind::floating : NumberKind::unknown;
}

std::string to_text(NumberType type) {
    return format("{}{}", type.kind == NumberKind::floating ? "float" : "int", 8 * type.bytes);
}

std::uint64_t GivenArray::elements() const {
    std::uint64_t count = 1;
    for (const auto& each : dimensions) count = saturating_product(count, each.size);
    return count;
}

bool GivenArray::is_row_major() const {
    auto rest = dense_bytes();
    for (const auto [size, stride] : dimensions) {
        if (rest == 0) break;
        rest /= size;
        if (size != 1 && static_cast<std::uint64_t>(stride) != rest) return false;
    }
    return true;
}

std::string GivenArray::type_and_shape() const {
    std::vector<std::string> sizes;
    sizes.reserve(dimensions.size());
    for (const auto& each : dimensions) sizes.push_back(format("{}", each.size));
    return format("{}[{}]", type_name, joined(sizes, ", "));
}

std::string GivenArray::strides() const {
    std::vector<std::string> steps;
    steps.reserve(dimensions.size());
    for (const auto& each : dimensions) steps.push_back(format("{}", each.stride / type.bytes));
    return format("({})", joined(steps, ", "));
}

std::uint64_t GivenValues::digest() const {
    Digest digest;
    for (const auto& array : arrays) {
        digest.add(array.type_name);
        digest.add(array.is_row_major() ? "" : array.strides());
    }
    for (const auto& scalar : scalars) digest.add(scalar.type_name);
    return digest.value;
}

}  // namespace launchcheck
