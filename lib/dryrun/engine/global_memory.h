// The contents of global and constant memory, as far as a launch's data was copied.
//
// Each block is run as if it were the launch's first: it finds the copy, and over that its own stores. CUDA allows that
// order. A value that the block reads could be another in a different order only if some thread writes those bytes with
// nothing to order the two, and that is a race. So what a run has read from a buffer that the launch writes holds for
// every order once the whole grid has run with no race. Until then it is only assumed.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "dryrun/engine/memory.h"
#include "dryrun/engine/observer.h"

namespace launchcheck::ptx {

class GlobalMemory {
public:
    // How the blocks so far have used one copy.
    struct Usage {
        const BufferData* data = nullptr;
        bool is_written = false;
        unsigned element = 0;        // The bytes of one that has steered. 0 if none has.
        std::optional<Bits> lowest;  // The first of those bytes that the latest block has read.
    };

    explicit GlobalMemory(std::span<const BufferData> data);

    bool has_data() const { return !usages_.empty(); }
    std::span<const Usage> usages() const { return usages_; }
    // Whether a value has steered that another block may change.
    bool has_assumed() const;

    void begin_block();

    // What the element held before the launch. Nothing if it was not copied.
    std::optional<Bits> original(const Area& area, std::int64_t offset, unsigned size) const;

    // Sets those lanes of `value` for which there is a copy.
    void load(const Access& read, unsigned skipped, unsigned size, bool steers, Value& value);
    // A null value is unknown.
    void store(const Access& write, unsigned skipped, unsigned size, const Value* value);

    // Until the block ends, all that the launch may write is unknown. The same for all memory.
    void forget_written() { knows_written_ = false; }
    void forget_all() { knows_any_ = false; }
    bool may_change(const Area& area) const { return area.data && usages_[index_of(area)].is_written; }

    // Whether the block has stored to the byte.
    bool is_overlaid(Bits address) const;

    // To learn what depends on some elements, a rule may make those at these addresses unknown.
    void hide(std::vector<Bits> addresses);
    bool hides() const { return !hidden_.empty(); }

    bool assumes = true;           // If it does not, all that the launch may write is unknown from the start.
    bool is_contested = false;     // Nothing has ordered some read against a write.
    bool has_lacked_data = false;  // A load has found no copy.

private:
    // Eight aligned bytes. Each mask has all bits of a byte, or none.
    struct Word {
        Bits bits = 0;
        Bits written = 0;
        Bits unknown = 0;
    };

    std::size_t index_of(const Area& area) const { return area.data - usages_.front().data; }
    std::optional<Bits> overlaid(Bits address, unsigned size, Bits original) const;

    std::vector<Usage> usages_;
    std::unordered_map<Bits, Word> overlay_;  // By a word's number.
    std::vector<Bits> hidden_;                // In order.
    bool knows_written_ = true;
    bool knows_any_ = true;
};

}  // namespace launchcheck::ptx
