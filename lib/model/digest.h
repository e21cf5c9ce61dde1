#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace launchcheck {

// A hash that is cheap enough for every launch. Its high bits are the good ones.
struct Digest {
    static constexpr std::uint64_t factor = 0x9e3779b97f4a7c15;

    std::uint64_t value = 0;

    [[gnu::always_inline]] void add(std::uint64_t word) { value = (std::rotl(value, 29) ^ word) * factor; }

    [[gnu::always_inline]] void add(std::string_view bytes) {
        std::uint64_t word = 0;
        for (; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
            std::memcpy(&word, bytes.data(), sizeof word);
            add(word);
        }
        for (const char byte : bytes) add(static_cast<unsigned char>(byte));
    }
};

// Some of the latest digests. One that is forgotten costs only time.
template <unsigned SlotBits>
class RecentDigests {
public:
    bool has(Digest digest) const { return digest.value != 0 && slots_[slot_of(digest)] == digest.value; }
    void add(Digest digest) { slots_[slot_of(digest)] = digest.value; }

private:
    static std::size_t slot_of(Digest digest) { return digest.value >> (64 - SlotBits); }

    std::array<std::uint64_t, 1 << SlotBits> slots_{};
};

}  // namespace launchcheck
