#include "dryrun/rules/race.h"

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>

#include "ptx/control_flow.h"

namespace launchcheck::ptx {
namespace {

constexpr unsigned word_bytes = 4;
constexpr std::uint8_t whole_word = 0xf;

std::uint32_t bits_of_bytes(unsigned bytes) { return (bytes * 0x00204081 & 0x01010101) * 0xff; }

// Each half of an element has its fingerprint.
Bits repeated(Bits fingerprint) { return (fingerprint & 0xffff) * 0x0001000100010001; }

// What a lane's store puts in one of its words. With `as_loaded`, what a load of the same elements would have given.
inline Written written_by(const Access& store, unsigned lane, Bits word, std::uint8_t bytes, bool as_loaded = false) {
    Written written{.bytes = bytes};
    if (store.values.empty()) return written;
    const auto start = store.area->base + store.offsets[lane];
    const auto shift = std::countr_zero(store.bytes) - std::countr_zero(store.values.size());
    const auto add = [&](unsigned byte, unsigned part) {
        const auto offset = word * word_bytes + byte - start;
        const auto within = offset & ((1 << shift) - 1);
        const auto& value = *store.values[offset >> shift];
        const bool is_known = !as_loaded && holds(value.known, lane);
        const auto bits =
            is_known ? value.at(lane) : repeated(as_loaded ? fingerprint_at(start + offset - within) : value.at(lane));
        written.bits |= static_cast<std::uint32_t>(bits >> 8 * within << 8 * byte) & bits_of_bytes(part);
        if (!holds(value.unknown | value.tainted, lane))
            (is_known ? written.known : written.fingerprints) |= static_cast<std::uint8_t>(part);
    };
    if (shift >= 2 && start % word_bytes == 0) {
        add(0, whole_word);
    } else {
        for_each_lane(bytes, [&](unsigned byte) { add(byte, 1 << byte); });
    }
    return written;
}

struct Likeness {
    bool differs = false;  // Two values from different places count as different, although they may be equal.
    bool surely_differs = false;
    bool is_equal = false;
};

Likeness likeness(const Written& old, const Written& now) {
    const unsigned alike = (old.known & now.known) | (old.fingerprints & now.fingerprints);
    const unsigned unlike = (old.known & now.fingerprints) | (old.fingerprints & now.known);
    const bool differs = unlike != 0 || (bits_of_bytes(alike) & (old.bits ^ now.bits)) != 0;
    return {differs, (bits_of_bytes(old.known & now.known) & (old.bits ^ now.bits)) != 0,
            !differs && alike == now.bytes};
}

// Follows the suspects' values in a second run.
class Follower : public Observer {
public:
    Follower(Machine& machine, const std::vector<Race::Suspect>& suspects) : machine_{machine}, suspects_{suspects} {}

    Lanes taint(const Access& read, Lanes /*unwritten*/) override {
        if (std::ranges::find(suspects_, read.actor.place, &Race::Suspect::place) == suspects_.end()) return 0;
        return lanes_where(read.inside(), [&](unsigned lane) {
            return find(read.actor, lane, read.area->base + read.offsets[lane], read.bytes) != nullptr;
        });
    }

    void use(const Use& use) override {
        const auto& taint = use.taint;
        const auto* suspect =
            find(taint.actor, first_of(taint.actor.lanes), taint.area->base + taint.offset, taint.bytes);
        // A load passes the taint on to its result, which may go nowhere.
        const bool is_load =
            use.kind == Use::Kind::address && machine_.program.code[use.actor.instruction].op == Op::load;
        if (!suspect || is_load || use.may_be_spare(machine_.program)) return;
        // A race between warps shows that __syncwarp would not do.
        const auto is_between_warps = [](const Race::Suspect& each) { return !each.witness.partner.is_same_warp; };
        if (!confirmed ||
            (suspect->place == confirmed->place && is_between_warps(*suspect) && !is_between_warps(*confirmed)))
            confirmed = suspect;
        if (is_between_warps(*confirmed) || std::ranges::none_of(suspects_, is_between_warps)) machine_.last_step = 0;
    }

    const Race::Suspect* confirmed = nullptr;

private:
    const Race::Suspect* find(const Actor& actor, unsigned lane, Bits address, std::uint32_t bytes) const {
        const ThreadId reader{actor.block, index_in(machine_.scene.launch.block, actor.warp * warp_size + lane)};
        const auto found = std::ranges::find_if(suspects_, [&](const Race::Suspect& each) {
            return each.place == actor.place && each.reader == reader && each.word >= address / word_bytes &&
                   each.word * word_bytes < address + bytes;
        });
        return found == suspects_.end() ? nullptr : &*found;
    }

    Machine& machine_;
    const std::vector<Race::Suspect>& suspects_;
};

}  // namespace

void Race::begin(std::span<const Dim3> blocks) {
    groups_[machine.order.beginning()].assign(blocks.begin(), blocks.end());
}

ThreadId Race::thread_at(const Stamp& stamp) const {
    const auto& blocks = std::prev(groups_.upper_bound(stamp.time))->second;
    return {blocks[stamp.thread / block_threads_], index_in(scene.launch.block, stamp.thread % block_threads_)};
}

template <class Visit>
void Race::for_each_cell(const Access& access, Lanes lanes, const Visit& visit) {
    const auto& actor = access.actor;
    const auto owner = space_ == Space::shared ? Bits{access.owner} << 32 : 0;
    const auto sectors = shadow_.sectors();
    Stamp stamp{machine.order.now(),
                actor.place,
                0,
                static_cast<std::uint16_t>(actor.iteration),
                0,
                actor.is_sure(),
                access.is_copy,
                access.is_ordered_with_grid,
                access.follows_async_work};
    for_each_lane(lanes, [&](unsigned lane) {
        stamp.thread = static_cast<std::uint16_t>(actor.group_warp * warp_size + lane);
        const auto start = access.area->base + access.offsets[lane];
        if (access.bytes == word_bytes && start % word_bytes == 0) {
            stamp.bytes = whole_word;
            if (auto* cell = shadow_.at(start / word_bytes + owner)) visit(lane, start / word_bytes, *cell, stamp);
            return;
        }
        const auto end = start + access.bytes;
        for (auto word = start / word_bytes; word * word_bytes < end; ++word) {
            auto* cell = shadow_.at(word + owner);
            if (!cell) continue;
            const auto first = word * word_bytes;
            stamp.bytes =
                static_cast<std::uint8_t>((whole_word << (std::max(start, first) - first)) &
                                          (whole_word >> (first + word_bytes - std::min(end, first + word_bytes))));
            visit(lane, word, *cell, stamp);
        }
    });
    machine.steps += 2 * (shadow_.sectors() - sectors) +
                     std::popcount(lanes) * divide_up(access.bytes, word_bytes) / (access.writes ? 4 : 8);
}

inline bool Race::is_unordered(const Stamp& earlier, const Stamp& now, bool needs_same_bytes) const {
    if (earlier.time == 0 || (needs_same_bytes && (earlier.bytes & now.bytes) == 0)) return false;
    const bool may_wait_for_grid = earlier.is_ordered_with_grid || now.is_ordered_with_grid;
    if (earlier.time < machine.order.beginning()) return space_ == Space::global && !may_wait_for_grid;
    if (!earlier.is_unawaited_copy && machine.order.is_before(earlier.thread, earlier.time, now.thread)) return false;
    return !may_wait_for_grid || earlier.thread / block_threads_ == now.thread / block_threads_;
}

// Within a loop the iteration decides, and else the way through the code. Where there is none, the write should be
// first.
bool Race::comes_first(const Stamp& one, const Stamp& other, bool one_writes) const {
    const auto& program = scene.program;
    const auto from = block_of(program, std::min(one.place, other.place));
    const auto to = block_of(program, std::max(one.place, other.place));
    auto loop = program.blocks[from].loop;
    while (loop != nowhere && !program.loops[loop].holds(to)) loop = program.loops[loop].parent;
    if (loop != nowhere && one.iteration != other.iteration) return one.iteration < other.iteration;
    const auto header = loop == nowhere ? nowhere : program.loops[loop].header;
    return from == to || std::ranges::binary_search(blocks_after(program, from, header), to) ? one.place <= other.place
                                                                                             : one_writes;
}

void Race::found(const Access& access, Bits word, const Stamp& earlier, bool earlier_writes, const Stamp& now,
                 bool may_be_equal) {
    constexpr std::size_t most_suspects = 256;
    constexpr int most_for_two_places = 6;
    if (!earlier.is_sure || !now.is_sure) {
        if (unknown_branch == nowhere) unknown_branch = now.is_sure ? earlier.place : access.actor.unknown_branch;
        return;
    }
    const bool both_write = earlier_writes && access.writes;
    if (two_writes_) return;
    const bool is_same_warp =
        earlier.time >= machine.order.beginning() && earlier.thread / warp_size == now.thread / warp_size;
    if (!both_write && (suspects_.size() == most_suspects ||
                        ++suspects_by_places_[{earlier.place, now.place, is_same_warp}] > most_for_two_places))
        return;

    const bool is_now_second = earlier.is_unawaited_copy || comes_first(earlier, now, earlier_writes);
    const auto& [first, second] = is_now_second ? std::tie(earlier, now) : std::tie(now, earlier);
    const unsigned common = earlier.bytes & now.bytes;
    Witness race{.kind = space_ == Space::shared ? Witness::Kind::shared_race : Witness::Kind::global_race,
                 .thread = thread_at(second),
                 .location = scene.program.location_of(second.place),
                 .value = static_cast<std::int64_t>(word * word_bytes + std::countr_zero(common) - access.area->base),
                 .memory = machine.areas.name_of(*access.area),
                 .writes = is_now_second ? access.writes : earlier_writes,
                 .bytes = static_cast<std::uint32_t>(std::popcount(common)),
                 .partner = {.thread = thread_at(first),
                             .location = scene.program.location_of(first.place),
                             .writes = is_now_second ? earlier_writes : access.writes,
                             .is_earlier_iteration = first.iteration < second.iteration && first.place >= second.place,
                             .is_same_instruction = first.place == second.place,
                             .is_same_warp = is_same_warp,
                             .is_unawaited_copy = earlier.is_unawaited_copy}};
    race.is_certain = !may_be_equal && !earlier.follows_async_work && !now.follows_async_work;
    const auto& reader = access.writes ? earlier : now;
    both_write ? void(two_writes_ = std::move(race))
               : suspects_.push_back({thread_at(reader), reader.place, word, std::move(race)});
}

inline void Race::read(const Access& access, Bits word, Cell& cell, const Stamp& stamp) {
    if ((stamp.bytes & ~cell.written.repeated & cell.write.bytes) != 0 && is_unordered(cell.write, stamp, true))
        found(access, word, cell.write, true, stamp);
    auto& [latest, other] = cell.reads;
    const auto is_by_own_warp = [&](const Stamp& each) {
        return each.thread / warp_size == stamp.thread / warp_size && each.time >= machine.order.beginning();
    };
    if (!is_by_own_warp(latest) ||
        (latest.thread != stamp.thread && (is_by_own_warp(other) || !is_unordered(other, stamp, false))))
        other = latest;
    latest = stamp;
}

void Race::write(const Access& access, unsigned lane, Bits word, Cell& cell, const Stamp& stamp) {
    auto& old = cell.written;
    if (space_ == Space::shared && cell.write.time < machine.order.beginning()) old = {};
    const auto now = written_by(access, lane, word, stamp.bytes);
    const bool was_read = cell.reads[0].time != 0;
    const bool is_untouched = space_ == Space::global && was_read && (old.bytes & stamp.bytes) == 0;
    const auto [differs, surely_differs, is_equal] =
        likeness(is_untouched ? written_by(access, lane, word, stamp.bytes, true) : old, now);
    if (differs && !is_untouched && is_unordered(cell.write, stamp, true))
        found(access, word, cell.write, true, stamp, !surely_differs);
    const bool is_repeated =
        is_equal || (!differs && (old.bytes & stamp.bytes) != 0 && is_unordered(cell.write, stamp, false));
    for (const auto& reader : cell.reads) {
        if (!is_repeated && is_unordered(reader, stamp, true)) found(access, word, reader, false, stamp);
    }
    const auto replace = [&](std::uint8_t& set, unsigned by) {
        set = static_cast<std::uint8_t>((set & ~stamp.bytes) | by);
    };
    old.bits = (old.bits & ~bits_of_bytes(stamp.bytes)) | now.bits;
    replace(old.bytes, stamp.bytes);
    replace(old.known, now.known);
    replace(old.fingerprints, now.fingerprints);
    replace(old.repeated, is_repeated ? stamp.bytes : 0);
    cell.write = stamp;
}

bool Race::is_worth_tracking(const Access& access) {
    if (access.writes) written_buffers_.insert(access.area->base);
    return written_buffers_.contains(access.area->base) || (early_reads_left_ > 0 && early_reads_left_-- > 0);
}

void Race::access(const Access& access) {
    const auto lanes = access.inside();
    if (access.area->space != space_ || two_writes_ || access.is_atomic_or_volatile || access.is_ordered_unseen ||
        lanes == 0)
        return;
    if (space_ == Space::global && !is_worth_tracking(access)) return;
    if (access.writes)
        return for_each_cell(access, lanes, [&](unsigned lane, Bits word, Cell& cell, const Stamp& stamp) {
            write(access, lane, word, cell, stamp);
        });
    // Two lanes stand for all that read the same.
    const auto readers = access.is_uniform ? only(first_of(lanes)) | only(last_of(lanes)) : lanes;
    for_each_cell(access, readers, [&](unsigned /*lane*/, Bits word, Cell& cell, const Stamp& stamp) {
        read(access, word, cell, stamp);
    });
}

void Race::copy_done(const Access& access) {
    if (space_ != Space::shared) return;
    for_each_cell(access, access.inside(), [&](unsigned /*lane*/, Bits /*word*/, Cell& cell, const Stamp& stamp) {
        if (!cell.write.is_unawaited_copy || cell.write.thread != stamp.thread) return;
        cell.write.is_unawaited_copy = false;
        cell.write.time = stamp.time;
    });
}

void Race::conclude(std::uint64_t most_steps) {
    constexpr std::size_t most_blocks = 2;
    Follower follower{machine, suspects_};
    const std::array<Observer*, 1> observers{&follower};
    std::set<Dim3> tried;
    for (const auto& suspect : suspects_) {
        if (witness || tried.size() == most_blocks || !tried.insert(suspect.reader.block).second) continue;
        run_block(machine, {suspect.reader.block, observers, most_steps, Depth::taints});
        if (follower.confirmed) witness = follower.confirmed->witness;
    }
    if (!witness) witness = two_writes_;
}

}  // namespace launchcheck::ptx
