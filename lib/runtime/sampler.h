#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "dryrun/snapshot.h"
#include "model/arguments.h"
#include "model/digest.h"
#include "model/kernel.h"
#include "model/launch.h"
#include "runtime/memory/memory_map.h"

namespace launchcheck {

// Only for a launch that the driver has accepted, whose sides are small enough to be packed.
[[gnu::always_inline]] inline Digest shape_digest(const void* handle, const Launch& launch, std::uint64_t seed = 0) {
    const auto& [grid, block, shared, cluster, cooperative, graph_node, shared_mode, cluster_mode] = launch;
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

        // The same launch will get another look, once the thread has earned some steps.
        void put_off() const;
        // The kernel's next few hundred new launches all get a look.
        void look_closer() const;
    };

    // `digest` is of all that a launch consists of, and `count` is the number of the thread's launches so far. A launch
    // may be taken for new although it is not.
    [[gnu::always_inline]] bool has(Digest digest, std::uint64_t count) const {
        const auto tag = tags_[slot_of(digest)];
        return tag == tag_of(digest) || (tag == ~tag_of(digest) && count < next_retry_);
    }

    std::optional<Sighting> admit(Digest digest, const void* handle, const Launch& launch, const Kernel& kernel,
                                  std::string_view arguments, std::uint64_t count);

private:
    // A kernel's looks are counted apart for each, so that a moving pointer does not hide a new count or shape.
    enum class Change : std::uint8_t { shape, counts, rest };

    static constexpr unsigned slot_bits = 13;
    static constexpr unsigned group_bits = 2;
    static constexpr std::size_t group_size = 1 << group_bits;
    static std::size_t slot_of(Digest digest) { return digest.value >> (64 - slot_bits); }
    static std::uint32_t tag_of(Digest digest) { return static_cast<std::uint32_t>(digest.value >> (32 - slot_bits)); }

    // In any slot of its group. The tag of a launch that was put off is inverted.
    std::uint32_t* find(Digest digest);
    std::size_t refuge_from(std::size_t slot) const;
    void insert(Digest digest);
    std::uint8_t& looks_for(const void* handle, Change change);
    bool takes_shared_look(std::uint64_t count);

    std::array<std::uint32_t, 1 << slot_bits> tags_{};
    std::array<std::uint8_t, 1 << slot_bits> looks_{};
    Digest chance_;
    std::uint64_t shared_until_ = 0;  // The count at which the shared looks so far are paid for.
    std::uint64_t next_retry_ = 0;    // The count from which a launch that was put off may get a look.
    std::uint64_t last_look_ = 0;
};

// For one dry run where the user has asked for more than the usual: in `check`, and with --require-checked or
// --dry-run all.
inline constexpr std::uint64_t thorough_steps = 50 * usual_steps;

// How much a launch differs from those of its kernel that were dry-run.
enum class Novelty : std::uint8_t { none, slight, marked, first };

// The steps that one process may spend on dry runs. Half of them are kept for what is most worth it: the first launch
// of an own kernel, and one that differs markedly.
class Budget {
public:
    enum class Size : std::uint8_t { usual, thorough, unlimited };

    explicit Budget(Size size);

    bool is_thorough() const { return size_ != Size::usual; }

    struct Request {
        Novelty novelty = Novelty::first;
        bool is_own = true;
        std::uint64_t last_steps = 0;  // Of the kernel's last dry run.
        bool ran_out = false;          // One of its dry runs has run out of steps.
    };

    // The most steps for a dry run. Nothing, if there are too few for it to be of use.
    std::optional<std::uint64_t> grant(const Request& request) const;

    void charge_run(std::uint64_t steps);
    void charge_parsing();
    void earn(std::uint64_t launches);

private:
    void change_by(std::int64_t steps);

    Size size_;
    std::int64_t full_;
    std::atomic<std::int64_t> left_ = full_;
};

// The launches of one kernel that were dry-run, and what a further one would add to them.
//
// Launches are of one kind if they agree in their shape, their steady numbers and the alignment of their pointers. A
// number is steady until it has had several values, as a seed or a step's number soon has. Within a kind, a launch is
// worth a dry run only if it is harder than each one that had it: with less room behind a pointer, or a larger number.
class TriedLaunches {
public:
    struct Verdict {
        Novelty novelty = Novelty::none;
        bool nears_the_end = false;  // A pointer has at most half of the least room so far.
        std::uint64_t kind = 0;
        std::vector<std::uint64_t> rooms;    // In bytes, behind each pointer.
        std::vector<std::uint64_t> numbers;  // Those that are not steady.
    };

    // `unseen` is a digest of what the arguments' bytes do not show.
    Verdict judge(const Launch& launch, const Arguments& arguments, const MemoryMap& memory, std::uint64_t unseen);
    void remember(Verdict verdict);

private:
    Verdict described(const Launch& launch, const Arguments& arguments, const MemoryMap& memory);
    bool is_steady(std::uint64_t offset, std::uint64_t number);

    std::map<std::uint64_t, std::set<std::uint64_t>> values_;          // Of each number, by its offset.
    std::unordered_map<std::uint64_t, std::vector<Verdict>> hardest_;  // By kind.
    std::uint64_t kinds_ = 0;
    std::uint64_t with_less_room_ = 0;
    std::uint64_t otherwise_harder_ = 0;
};

}  // namespace launchcheck
