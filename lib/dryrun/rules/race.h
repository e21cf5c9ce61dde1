#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "dryrun/rules/check.h"
#include "dryrun/rules/shadow.h"

namespace launchcheck::ptx {

// Most buffers are only read. So a buffer's reads count from its first write on, and among a launch's first so many.
inline constexpr std::size_t early_reads = 128;

struct Stamp {
    Time time = 0;  // 0 if there was no access.
    std::uint32_t place = 0;
    std::uint16_t thread = 0;  // Among the blocks that ran together.
    std::uint16_t iteration = 0;
    std::uint8_t bytes = 0;  // A bit for each of the word's.
    bool is_sure = true;
    bool is_unawaited_copy = false;
    bool is_ordered_with_grid = false;
    bool follows_async_work = false;
};

// What a word was given. Each set has a bit for each byte.
struct Written {
    std::uint32_t bits = 0;
    std::uint8_t bytes = 0;
    std::uint8_t known = 0;
    std::uint8_t fingerprints = 0;
    std::uint8_t repeated = 0;  // They were given the same again, so it does not matter which write a read sees.
};

// What was last done to a word.
struct Cell {
    Stamp write;
    std::array<Stamp, 2> reads;  // The latest, and one by another warp if there is one.
    Written written;
};

// Two accesses to the same bytes of one space, with nothing that orders them. Two writes count if their values differ.
// A read counts if its value goes anywhere, which a second run of its block shows.
class Race : public RuleObserver {
public:
    Race(Machine& its_machine, Space space) : RuleObserver{its_machine}, space_{space} {}

    void begin(std::span<const Dim3> blocks) override;
    void access(const Access& access) override;
    void copy_done(const Access& access) override;
    void conclude(std::uint64_t most_steps) override;

    struct Suspect {
        ThreadId reader;
        std::uint32_t place = 0;
        Bits word = 0;
        Witness witness;
    };

private:
    template <class Visit>
    void for_each_cell(const Access& access, Lanes lanes, const Visit& visit);
    bool is_unordered(const Stamp& earlier, const Stamp& now, bool needs_same_bytes) const;
    void read(const Access& access, Bits word, Cell& cell, const Stamp& stamp);
    void write(const Access& access, unsigned lane, Bits word, Cell& cell, const Stamp& stamp);
    void found(const Access& access, Bits word, const Stamp& earlier, bool earlier_writes, const Stamp& now,
               bool may_be_equal = false);
    bool comes_first(const Stamp& one, const Stamp& other, bool one_writes) const;
    ThreadId thread_at(const Stamp& stamp) const;
    bool is_worth_tracking(const Access& access);

    Space space_;
    std::uint32_t block_threads_ = to_dimension(round_up(scene.launch.block.volume(), warp_size));
    Shadow<Cell, 8> shadow_;
    std::map<Time, std::vector<Dim3>> groups_;  // The blocks that ran from then on.
    std::set<Bits> written_buffers_;
    std::size_t early_reads_left_ = early_reads;
    std::map<std::tuple<std::uint32_t, std::uint32_t, bool>, int> suspects_by_places_;  // And whether of one warp.
    std::vector<Suspect> suspects_;
    std::optional<Witness> two_writes_;  // The suspects came before it, so one of them may be its cause.
};

}  // namespace launchcheck::ptx
