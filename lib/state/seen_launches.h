#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "model/digest.h"
#include "model/kernel.h"
#include "model/launch.h"

namespace launchcheck {

// Only for a launch that the driver has accepted, whose sides are small enough to be packed.
[[gnu::always_inline]] inline Digest shape_digest(const void* handle, const Launch& launch, std::uint64_t seed = 0) {
    const auto& [grid, block, shared, cluster, cooperative, graph_node] = launch;
    Digest digest{reinterpret_cast<std::uintptr_t>(handle) + seed};
    digest.add(std::uint64_t{grid.z << 16 | grid.y} << 32 | grid.x);
    digest.add(shared << 32 | (block.z << 12 | block.y) << 12 | block.x);
    if (cluster) digest.add((cluster->z << 8 | cluster->y) << 8 | cluster->x);
    return digest;
}

// Tells, with no lock, which of one thread's launches it has not made before, and which of those get a closer look. A
// kernel's first few hundred do. After that all kernels share one look in some dozens of launches, so a program whose
// launches never repeat stays fast.
class SeenLaunches {
public:
    // A launch that gets a look.
    struct Sighting {
        SeenLaunches* seen;
        const void* handle;
        Digest digest;
        std::uint64_t launches;  // The thread's, since its last look.

        // The same launch will be new again.
        void forget() const { seen->tags_[slot_of(digest)] = 0; }
        // The kernel's next few hundred new launches all get a look.
        void look_closer() const;
    };

    // `digest` is of all that a launch consists of. A launch may be taken for new although it is not.
    [[gnu::always_inline]] bool has(Digest digest) const { return tags_[slot_of(digest)] == tag_of(digest); }

    // `count` is the number of the thread's launches so far.
    std::optional<Sighting> admit(Digest digest, const void* handle, const Launch& launch, const Kernel& kernel,
                                  std::string_view arguments, std::uint64_t count);

private:
    // A kernel's looks are counted apart for each, so that a moving pointer does not hide a new count or shape.
    enum class Change : std::uint8_t { shape, counts, rest };

    static constexpr unsigned slot_bits = 13;
    static std::size_t slot_of(Digest digest) { return digest.value >> (64 - slot_bits); }
    static std::uint32_t tag_of(Digest digest) { return static_cast<std::uint32_t>(digest.value >> (32 - slot_bits)); }

    bool has_in_pair(Digest digest) const { return has(digest) || tags_[slot_of(digest) ^ 1] == tag_of(digest); }
    void insert(Digest digest);
    std::uint8_t& looks_for(const void* handle, Change change);
    bool takes_shared_look(std::uint64_t count);

    std::array<std::uint32_t, 1 << slot_bits> tags_{};
    std::array<std::uint8_t, 1 << slot_bits> looks_{};
    std::uint64_t shared_until_ = 0;  // The count at which the shared looks so far are paid for.
    std::uint64_t last_look_ = 0;
};

}  // namespace launchcheck
