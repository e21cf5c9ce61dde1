#include "model/arguments.h"

#include <algorithm>
#include <cstring>

#include "model/text.h"

namespace launchcheck {

std::vector<Arguments::Word> Arguments::words() const {
    std::vector<Word> result;
    for (std::uint32_t index = 0; index < layout.size(); ++index) {
        const auto [start, size] = layout[index];
        const auto end = std::min<std::uint64_t>(std::uint64_t{start} + size, bytes.size());
        for (auto at = round_up(start, 8); at + 8 <= end; at += 8) {
            std::memcpy(&result.emplace_back(Word{index, to_dimension(at - start), size}).value, &bytes[at], 8);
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
            parts.push_back(text("{{{} bytes}}", size));
            continue;
        }
        std::memcpy(&value, &bytes[offset], size);
        constexpr std::uint64_t likely_count = 1 << 29;
        parts.push_back(value < likely_count ? text("{}", value) : text("{:#x}", value));
    }
    return joined(parts, ", ");
}

std::string to_text(const Arguments::Word& word) {
    return word.is_whole() ? text("argument {}", word.index)
                           : text("the field at byte {} of argument {}", word.offset, word.index);
}

}  // namespace launchcheck
