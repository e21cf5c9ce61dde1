#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "model/witness.h"
#include "state/clock.h"

namespace launchcheck {

struct Tensor {
    std::uint64_t base = 0;
    std::uint64_t size = 0;  // 0 once it is freed.
    Moment born = 0;
    bool is_of_capture = false;  // Its memory stays with the graph's pool, also once it is freed.
    bool is_new = false;         // It cannot be one that a pool has only put back into its books, with its contents.
    bool is_in_graph = false;    // A graph's node points into it.

    Extent extent() const { return {base, size, true}; }
};

// The tensors in frameworks' pools. A framework's own work leaves little of ours in the processor's caches, so a tensor
// costs what it touches. Most are freed within a few steps, and never leave a short list of the young. The others go to
// a map whose entries outlive them, since a pool hands out the same addresses again. It is not for several threads at
// once.
class Tensors {
public:
    void add(const Tensor& tensor) {
        if (young_count_ == young_.size()) settle(young_.size() / 2);
        young_[young_count_++] = tensor;
    }

    // Returns what it was, with a size of 0 if it was not known.
    Tensor remove(std::uint64_t base) {
        for (auto i = young_count_; i-- > 0;) {
            if (young_[i].base == base) return std::exchange(young_[i], young_[--young_count_]);
        }
        return std::exchange(entry_at(base), {base});
    }

    // The same for each live one that begins in the range. Unlike `clear`, it keeps their entries and so the cache.
    std::vector<Tensor> remove_within(Extent range);

    // Null unless a live tensor holds the address.
    Tensor* holder_of(std::uint64_t address);

    // Whether a live one begins in the range, or one that had lived long.
    bool has_any_in(Extent range);

    // Forgets those that begin in the range, and returns the live ones among them.
    std::vector<Tensor> clear(Extent range);

private:
    static constexpr unsigned slot_bits = 14;
    static constexpr std::size_t most_spare = 1 << 16;

    // Moves the first of the young to the map.
    void settle(std::size_t count);
    Tensor& entry_at(std::uint64_t base);
    Tensor& find_or_add(std::uint64_t base);

    std::size_t young_count_ = 0;
    std::array<Tensor, 16> young_;
    std::map<std::uint64_t, Tensor> by_base_;
    std::vector<Tensor*> recent_;  // By a hash of the address.
    std::size_t next_purge_ = most_spare;
};

}  // namespace launchcheck
