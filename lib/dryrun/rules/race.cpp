// shared-race and global-race: two threads access the same bytes, one writes, and nothing orders them. Two writes count
// if their values differ. A read counts if its value goes anywhere, which a second run of its block shows.
//
// In global memory, some code is content with any winner. So only a lost update is an error there. And with real data,
// a read that is only compared is a note: graph algorithms test a flag or a distance before they set it.

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "dryrun/rules/races.h"
#include "ptx/control_flow.h"
#include "ptx/dependence.h"

namespace launchcheck::ptx {
namespace {

constexpr unsigned word_bytes = 4;

struct Stamp {
    Time time = 0;  // 0 if there was no access.
    std::uint32_t place = 0;
    std::uint16_t thread = 0;  // Among the blocks that ran together.
    std::uint16_t iteration = 0;
    std::uint8_t bytes = 0;  // A bit for each of the word's.
    Strength strength{};
    bool writes = false;
    bool is_sure = true;
    bool is_unawaited_copy = false;
    bool is_ordered_unseen = false;
    bool is_ordered_with_grid = false;
    bool follows_async_work = false;
};

// What a word was given. Each set has a bit for each byte.
struct Written {
    std::uint32_t bits = 0;
    std::uint8_t bytes = 0;
    std::uint8_t known = 0;
    std::uint8_t fingerprints = 0;
    std::uint8_t repeated = 0;  // These bytes were given the same again, so it does not matter which write a read sees.
};

// What was last done to a unit of a word.
struct Cell {
    Stamp write;
    std::array<Stamp, 2> reads;  // With atomics. The latest, and one by another warp if there is one.
    Written written;
    Time dropped_read = 0;  // Of a third warp, for which there was no room.
};

// The access that is reported, and the one that should have come before it.
struct RacingPair {
    Witness second;
    Witness first;
    bool is_earlier_iteration = false;  // Of a loop.
    bool is_same_instruction = false;
    bool is_same_warp = false;
    bool is_unawaited_copy = false;
    bool is_volatile = false;
    bool is_with_atomic = false;
};

struct RacingRead {
    ThreadId reader;
    std::uint32_t place = 0;
    Bits word = 0;
    RacingPair pair;
};

std::uint32_t bits_of_bytes(unsigned bytes) { return (bytes * 0x00204081 & 0x01010101) * 0xff; }

// Each half of an element has its fingerprint.
Bits repeated(Bits fingerprint) { return (fingerprint & 0xffff) * 0x0001000100010001; }

// What a lane's store puts in one of its words. With `before`, what a load of the same elements would have given there.
inline Written written_by(const Access& store, unsigned lane, Bits word, std::uint8_t bytes,
                          const GlobalMemory* before = nullptr) {
    Written written{.bytes = bytes};
    if (store.values.empty()) return written;
    const auto start = store.area->base + store.offsets[lane];
    const auto shift = std::countr_zero(store.bytes) - std::countr_zero(store.values.size());
    const auto add = [&](unsigned byte, unsigned part) {
        const auto offset = word * word_bytes + byte - start;
        const auto within = offset & ((1 << shift) - 1);
        const auto& value = *store.values[offset >> shift];
        const auto element = store.offsets[lane] + static_cast<std::int64_t>(offset - within);
        auto known = holds(value.known, lane) ? std::optional{value.at(lane)} : std::nullopt;
        if (before) known = before->original(*store.area, element, 1 << shift);
        const auto bits =
            known ? *known : repeated(before ? fingerprint_at(store.area->base + element) : value.at(lane));
        written.bits |= static_cast<std::uint32_t>(bits >> 8 * within << 8 * byte) & bits_of_bytes(part);
        if (!holds(value.unknown | value.tainted, lane))
            (known ? written.known : written.fingerprints) |= static_cast<std::uint8_t>(part);
    };
    if (shift >= 2 && start % word_bytes == 0) {
        add(0, bytes);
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
    Follower(Machine& machine, const std::vector<RacingRead>& suspects) : machine_{machine}, suspects_{suspects} {}

    Lanes taint(const Access& read, Lanes /*unwritten*/) override {
        if (std::ranges::find(suspects_, read.actor.place, &RacingRead::place) == suspects_.end()) return 0;
        return lanes_where(read.inside(), [&](unsigned lane) {
            return find(read.actor, lane, read.area->base + read.offsets[lane], read.bytes) != nullptr;
        });
    }

    void access(const Access& access) override {
        if (access.writes) store_ = access;
    }

    void use(const Use& use) override {
        const auto& taint = use.taint;
        const auto* suspect =
            find(taint.actor, first_of(taint.actor.lanes), taint.area->base + taint.offset, taint.bytes);
        // A load passes the taint on to its result, which may go nowhere.
        const bool is_load =
            use.kind == Use::Kind::address && machine_.program.code[use.actor.instruction].op == Op::load;
        if (!suspect || is_load || use.may_be_spare(machine_.program)) return;
        // The old warp reduction lets all lanes add, also cells of the next warp, and keeps only the first lane's sum.
        if (suspect->pair.is_volatile && (use.kind == Use::Kind::other || use.kind == Use::Kind::lost)) return;
        if (use.kind == Use::Kind::global_store && !lost_update && adds_in_place(use)) lost_update = suspect;
        // A race between warps shows that __syncwarp would not do.
        const auto is_between_warps = [](const RacingRead& each) { return !each.pair.is_same_warp; };
        if (!confirmed ||
            (suspect->place == confirmed->place && is_between_warps(*suspect) && !is_between_warps(*confirmed)))
            confirmed = suspect;
        if (is_between_warps(*confirmed) || std::ranges::none_of(suspects_, is_between_warps)) machine_.last_step = 0;
    }

    const RacingRead* confirmed = nullptr;
    const RacingRead* lost_update = nullptr;

private:
    bool adds_in_place(const Use& use) const {
        const auto& taint = use.taint;
        const auto lane = first_of(use.actor.lanes);
        const Extent stored{store_.area->base + store_.offsets[lane], store_.bytes};
        return use.actor.is_sure() && stored.holds(taint.area->base + taint.offset) &&
               stores_sum_of(machine_.program, use.actor.instruction, taint.actor.instruction);
    }

    const RacingRead* find(const Actor& actor, unsigned lane, Bits address, std::uint32_t bytes) const {
        const auto reader = thread_of(machine_.scene, actor, lane);
        const auto found = std::ranges::find_if(suspects_, [&](const RacingRead& each) {
            return each.place == actor.place && each.reader == reader && each.word >= address / word_bytes &&
                   each.word * word_bytes < address + bytes;
        });
        return found == suspects_.end() ? nullptr : &*found;
    }

    Machine& machine_;
    const std::vector<RacingRead>& suspects_;
    Access store_;  // The latest.
};

// "the read on line 12", with the file where the two accesses are in different ones.
std::string access_at(const Witness& witness, const std::optional<Frame>& other) {
    const auto& location = witness.location;
    const auto* access = witness.writes ? "the write" : "the read";
    if (!location) return access;
    const bool is_same_file = other && other->file == location->file;
    return is_same_file
               ? format("{} on line {}", access, *location->line)
               : format("{} at {}:{}", access, location->file.substr(location->file.rfind('/') + 1), *location->line);
}

std::string race_fix(const RacingPair& pair, const Terms& terms, bool may_span_blocks) {
    const auto& witness = pair.second;
    const auto& partner = pair.first;
    const auto first = access_at(partner, witness.location);
    const auto second = access_at(witness, partner.location);
    if (pair.is_unawaited_copy)
        return format(
            "Wait for the copy before {}, with __pipeline_wait_prior or cp.async.wait_group. Then call "
            "{}, if other threads read what it copied.",
            second, terms.barrier);
    if (pair.is_same_instruction && !pair.is_earlier_iteration)
        return "No barrier can help. Give each thread its own element, let one thread write, or use an atomic "
               "operation.";
    if (partner.thread.block != witness.thread.block)
        return "A block's barrier does not order two blocks. Write to another buffer than the one that is read, or "
               "split the kernel into two launches.";
    if (may_span_blocks)
        return format(
            "If other blocks use these elements too, write to another buffer than the one that is read, or split the "
            "kernel into two launches. Only within one block would {} after {} do.",
            terms.barrier, first);
    return format("Put {} after {} and before {}{}, at a place that every thread of the block reaches.{}",
                  terms.barrier, first, second, pair.is_earlier_iteration ? " of the loop's next iteration" : "",
                  pair.is_same_warp && !terms.warp_barrier.empty()
                      ? format(" {} will do if only lanes of one warp share these bytes.", terms.warp_barrier)
                      : "");
}

Finding race_finding(const RuleName& rule, const RacingPair& pair, const Terms& terms, bool has_other_blocks) {
    const auto& witness = pair.second;
    const auto& partner = pair.first;
    const bool is_same_block = partner.thread.block == witness.thread.block;
    const auto other = is_same_block ? "thread " + to_text(partner.thread.thread) : to_text(partner.thread);
    const auto* its_kind = pair.is_unawaited_copy ? "is still copying to"
                           : !partner.writes      ? "reads"
                           : pair.is_with_atomic  ? "atomically updates"
                           : witness.writes       ? "writes another value to"
                                                  : "writes";
    const auto* why =
        pair.is_unawaited_copy ? "An asynchronous copy is done only when the thread that started it has waited for it."
        : !is_same_block       ? "Blocks run in any order, and many at once. The result depends on which comes first."
        : pair.is_same_warp ? "The lanes of a warp need not run in step, and the compiler may reorder their accesses."
        : pair.is_volatile
            ? "`volatile` does not make one warp wait for another. The result depends on which comes first."
            : "The result depends on which warp comes first.";
    auto finding = advised(rule,
                           format("{} {} {} of {} while {} {} {}", to_text(witness.thread),
                                  witness.writes ? "writes" : "reads", byte_range(witness.offset, witness.bytes),
                                  witness.memory, other, its_kind, witness.bytes == 1 ? "it" : "them"),
                           why, race_fix(pair, terms, has_other_blocks && rule.id == rule::global_race.id));
    finding.related.push_back({format("Nothing orders it against this {} by {}.",
                                      pair.is_unawaited_copy ? "copy"
                                      : partner.writes       ? "write"
                                                             : "read",
                                      other),
                               partner.location});
    return finding;
}

void word_as_lost_update(Finding& finding, const Terms& terms) {
    finding.notes.emplace_back("The reading thread adds to the value and stores it back, so an update can be lost.");
    finding.fix = {format("Add with {}, or give each thread its own element.", terms.atomic_add)};
}

void word_as_test(Finding& finding) {
    finding.severity = Severity::note;
    finding.notes = {
        "The value that is read is only compared. That is harmless if the old value and the new one both "
        "lead to a right result, as when the test only saves a write."};
    finding.fix = {"If the race is meant, make it a relaxed atomic load, so that the compiler knows of it."};
}

class Race : public RuleObserver {
public:
    Race(Machine& its_machine, WrittenBuffers& buffers, Space space)
        : RuleObserver{its_machine}, buffers_{buffers}, space_{space} {}

    void begin(std::span<const Dim3> blocks) override {
        groups_[machine.order.beginning()].assign(blocks.begin(), blocks.end());
        last_barrier_ = machine.order.beginning();
    }

    void barrier(std::span<const Actor> /*waiters*/) override { last_barrier_ = machine.order.now(); }

    void access(const Access& access) override {
        const auto lanes = access.inside();
        if (access.area->space != space_ || two_writes_ || lanes == 0) return;
        if ((space_ == Space::global && !buffers_.keeps(access)) || !is_judged(machine, access)) return;
        if (access.writes && !is_signal(access.strength))
            return for_each_cell(access, lanes, [&](unsigned lane, Bits word, Cell& cell, const Stamp& stamp) {
                write(access, lane, word, cell, stamp);
            });
        // Two lanes stand for all that read the same.
        const auto readers = access.is_uniform ? only(first_of(lanes)) | only(last_of(lanes)) : lanes;
        for_each_cell(access, readers, [&](unsigned /*lane*/, Bits word, Cell& cell, const Stamp& stamp) {
            read(access, word, cell, stamp);
        });
    }

    void copy_done(const Access& access) override {
        if (space_ != Space::shared) return;
        for_each_cell(access, access.inside(), [&](unsigned /*lane*/, Bits /*word*/, Cell& cell, const Stamp& stamp) {
            if (!cell.write.is_unawaited_copy || cell.write.thread != stamp.thread) return;
            cell.write.is_unawaited_copy = false;
            cell.write.time = stamp.time;
        });
    }

    void conclude(std::uint64_t most_steps) override {
        constexpr std::size_t most_blocks = 2;  // Each takes another run, and blocks mostly race alike.
        Follower follower{machine, suspects_};
        const std::array<Observer*, 1> observers{&follower};
        std::set<Dim3> tried;
        for (const auto& suspect : suspects_) {
            if (follower.confirmed || tried.size() == most_blocks || !tried.insert(suspect.reader.block).second)
                continue;
            run_block(machine, {suspect.reader.block, observers, most_steps, Depth::taints});
        }
        const bool is_global = space_ == Space::global;
        const bool loses_update = is_global && follower.lost_update;
        const auto* read = loses_update ? follower.lost_update : follower.confirmed;
        if (const auto pair = read ? read->pair : two_writes_ ? two_writes_ : tested_) {
            auto finding = race_finding(is_global ? rule::global_race : rule::shared_race, *pair, terms,
                                        machine.scene.launch.grid.volume() > 1);
            if (is_global && !loses_update) finding.severity = Severity::warning;
            if (loses_update) word_as_lost_update(finding, terms);
            if (!read && !two_writes_) word_as_test(finding);
            report(pair->second, std::move(finding));
        } else if (!suspects_.empty() && !scene.program.is_triton) {
            // Only some readers were followed. In Triton the others are spare warps, which repeat the same work.
            machine.leave_race_gap(Reason::race_unused_read, suspects_.front().place);
        } else if (suspects_.empty() && after_dropped_read_ != nowhere) {
            machine.leave_race_gap(Reason::race_capacity, after_dropped_read_);
        }
    }

private:
    ThreadId thread_at(const Stamp& stamp) const {
        const auto& blocks = std::prev(groups_.upper_bound(stamp.time))->second;
        return {blocks[stamp.thread / block_threads_], index_in(scene.launch.block, stamp.thread % block_threads_)};
    }

    template <class Visit>
    void for_each_cell(const Access& access, Lanes lanes, const Visit& visit) {
        const auto& actor = access.actor;
        const auto owner = space_ == Space::shared ? Bits{access.owner} << 32 : 0;
        const auto sectors = shadow_.sectors();
        Stamp stamp{.time = machine.order.now(),
                    .place = actor.place,
                    .iteration = static_cast<std::uint16_t>(actor.iteration),
                    .strength = access.strength,
                    .writes = access.writes,
                    .is_sure = actor.is_sure(),
                    .is_unawaited_copy = access.is_copy,
                    .is_ordered_unseen = access.is_ordered_unseen,
                    .is_ordered_with_grid = access.is_ordered_with_grid,
                    .follows_async_work = access.follows_async_work};
        for_each_lane(lanes, [&](unsigned lane) {
            stamp.thread = static_cast<std::uint16_t>(actor.group_warp * warp_size + lane);
            const auto start = access.area->base + access.offsets[lane];
            const auto end = start + access.bytes;
            for (auto at = start; at < end;) {
                const auto unit = at >> unit_shift_;
                const auto next = std::min(end, (unit + 1) << unit_shift_);
                auto* cell = shadow_.at(unit + owner);
                if (!cell) return machine.leave_race_gap(Reason::race_capacity, actor.place);
                stamp.bytes = static_cast<std::uint8_t>(((1U << (next - at)) - 1) << at % word_bytes);
                visit(lane, at / word_bytes, *cell, stamp);
                at = next;
            }
        });
        machine.steps += 2 * (shadow_.sectors() - sectors) +
                         std::popcount(lanes) * divide_up(access.bytes, word_bytes) / (access.writes ? 4 : 8);
    }

    bool is_unordered(const Stamp& earlier, const Stamp& now, bool needs_same_bytes) const {
        if (earlier.time == 0 || (needs_same_bytes && (earlier.bytes & now.bytes) == 0)) return false;
        if (earlier.time < machine.order.beginning()) return space_ == Space::global;
        if (earlier.is_unawaited_copy) return true;
        // An access under a branch on data is taken to depend on it as the exchange does.
        if ((!earlier.is_sure || !now.is_sure) && may_have_joined(earlier, now)) return false;
        return !machine.order.is_before(earlier.thread, earlier.time, now.thread);
    }

    bool may_have_joined(const Stamp& earlier, const Stamp& now) const {
        return are_together(earlier, now, warp_size) &&
               earlier.time < machine.order.last_unsure_join(now.thread / warp_size);
    }

    // Whether the two stamps are of one group of so many threads: a warp, or a block.
    bool are_together(const Stamp& earlier, const Stamp& now, std::uint32_t threads) const {
        return earlier.time >= machine.order.beginning() && earlier.thread / threads == now.thread / threads;
    }

    // Threads signal by atomics. And the old warp reduction relies on lanes that stay in step.
    bool is_meant(const Stamp& earlier, const Stamp& now) const {
        const auto [weaker, stronger] = std::minmax(earlier.strength, now.strength);
        if (weaker != Strength::plain && (stronger == Strength::atomic || weaker == Strength::flag)) return true;
        return stronger != Strength::plain && stronger != Strength::atomic && are_together(earlier, now, warp_size);
    }

    bool is_test(const Stamp& stamp) {
        if (space_ != Space::global || !machine.global.has_data() || stamp.writes || stamp.strength != Strength::plain)
            return false;
        const auto [entry, is_new] = tests_.try_emplace(stamp.place);
        if (is_new) entry->second = is_only_compared(scene.program, stamp.place);
        return entry->second;
    }

    // Why two unordered accesses may be right all the same.
    std::optional<Reason> excuse_for(const Stamp& earlier, const Stamp& now, bool has_test) const {
        const auto stronger = std::max(earlier.strength, now.strength);
        if (stronger == Strength::flag) return Reason::race_flag;
        if ((stronger == Strength::atomic && !has_test) ||
            (stronger == Strength::volatile_data && space_ == Space::global))
            return Reason::race_atomic;
        const bool may_wait = are_together(earlier, now, block_threads_)
                                  ? earlier.is_ordered_unseen || now.is_ordered_unseen
                                  : earlier.is_ordered_with_grid || now.is_ordered_with_grid;
        if (may_wait) return Reason::race_flag;
        if (may_have_joined(earlier, now) && !earlier.is_unawaited_copy) return Reason::branch_on_data;
        return std::nullopt;
    }

    // Within a loop the iteration decides, and else the way through the code. Where there is none, the write should be
    // first.
    bool comes_first(const Stamp& one, const Stamp& other) const {
        const auto& program = scene.program;
        const auto from = block_of(program, std::min(one.place, other.place));
        const auto to = block_of(program, std::max(one.place, other.place));
        auto loop = program.blocks[from].loop;
        while (loop != nowhere && !program.loops[loop].holds(to)) loop = program.loops[loop].parent;
        if (loop != nowhere && one.iteration != other.iteration) return one.iteration < other.iteration;
        const auto header = loop == nowhere ? nowhere : program.loops[loop].header;
        return from == to || std::ranges::binary_search(blocks_after(program, from, header), to)
                   ? one.place <= other.place
                   : one.writes;
    }

    // A test comes second, so that the finding is placed on it.
    RacingPair pair_of(const Access& access, Bits word, const Stamp& earlier, const Stamp& now, bool has_test,
                       bool may_be_equal) const {
        const bool is_now_second = has_test ? !now.writes : earlier.is_unawaited_copy || comes_first(earlier, now);
        const auto& [first, second] = is_now_second ? std::tie(earlier, now) : std::tie(now, earlier);
        const bool is_volatile = !has_test && (earlier.strength != Strength::plain || now.strength != Strength::plain);
        const unsigned common = earlier.bytes & now.bytes;
        const auto witness_at = [&](const Stamp& stamp) {
            return Witness{
                .thread = thread_at(stamp),
                .location = scene.program.location_of(stamp.place),
                .offset = static_cast<std::int64_t>(word * word_bytes + std::countr_zero(common) - access.area->base),
                .memory = machine.areas.name_of(*access.area),
                .writes = stamp.writes,
                .bytes = static_cast<std::uint32_t>(std::popcount(common)),
                .buffer = {access.area->base, access.area->size.value_or(0), access.area->is_tensor},
                .instruction = stamp.place,
                .is_certain = !may_be_equal && !is_volatile && !earlier.follows_async_work && !now.follows_async_work};
        };
        return {.second = witness_at(second),
                .first = witness_at(first),
                .is_earlier_iteration = first.iteration < second.iteration && first.place >= second.place,
                .is_same_instruction = first.place == second.place,
                .is_same_warp = are_together(earlier, now, warp_size),
                .is_unawaited_copy = earlier.is_unawaited_copy,
                .is_volatile = is_volatile,
                .is_with_atomic = first.strength == Strength::atomic};
    }

    // Each suspect is searched for at each read of the second run, and those of two places are mostly alike.
    bool has_room_for_suspect(const Stamp& earlier, const Stamp& now) {
        constexpr std::size_t most_suspects = 256;
        constexpr int most_for_two_places = 6;
        return suspects_.size() < most_suspects &&
               ++suspects_by_places_[{earlier.place, now.place, are_together(earlier, now, warp_size)}] <=
                   most_for_two_places;
    }

    void found(const Access& access, Bits word, const Stamp& earlier, const Stamp& now, bool may_be_equal = false) {
        if (two_writes_ || is_meant(earlier, now)) return;
        const bool has_test = is_test(earlier) || is_test(now);
        if (const auto excuse = excuse_for(earlier, now, has_test)) return machine.leave_race_gap(*excuse, now.place);
        if (!earlier.is_sure || !now.is_sure)
            return machine.leave_race_gap(Reason::branch_on_data,
                                          now.is_sure ? earlier.place : access.actor.unknown_branch);
        const auto pair = [&] { return pair_of(access, word, earlier, now, has_test, may_be_equal); };
        if (has_test) {
            if (!tested_) tested_ = pair();
        } else if (earlier.writes && now.writes) {
            two_writes_ = pair();
        } else if (has_room_for_suspect(earlier, now)) {
            const auto& reader = now.writes ? earlier : now;
            suspects_.push_back({thread_at(reader), reader.place, word, pair()});
        }
    }

    // A write of the same value again is no race. But a reader may still come before all of those writes.
    void note_contest() { machine.global.is_contested = machine.global.is_contested || space_ == Space::global; }

    VectorClock& dropped_reads_near(Bits word) {
        constexpr Bits row_words = 32;
        const auto row = (without_rank(word * word_bytes) - shared_base) / word_bytes / row_words;
        if (row >= dropped_reads_.size()) dropped_reads_.resize(row + 1);
        return dropped_reads_[row];
    }

    void drop_read(Bits word, Cell& cell, const Stamp& read) {
        cell.dropped_read = read.time;
        if (space_ != Space::shared) return;
        auto& times = dropped_reads_near(word);
        const auto warp = read.thread / warp_size;
        if (warp >= times.size()) times.resize(warp + 1);
        times[warp] = std::max(times[warp], read.time);
    }

    // In a pipeline, mbarriers order a stage's readers before its writer, and no barrier of the whole block does.
    bool may_follow_dropped_read(Bits word, const Cell& cell, const Stamp& write) {
        if (cell.dropped_read < last_barrier_) return false;
        if (space_ != Space::shared) return true;
        const auto& times = dropped_reads_near(word);
        for (std::uint32_t warp = 0; warp < times.size(); ++warp) {
            if (times[warp] >= machine.order.beginning() &&
                !machine.order.is_warp_before(warp, times[warp], write.thread / warp_size))
                return true;
        }
        return false;
    }

    // Also for an atomic, since many threads may make one at a time.
    void read(const Access& access, Bits word, Cell& cell, const Stamp& stamp) {
        if (stamp.writes) cell.written = {};
        if (is_unordered(cell.write, stamp, true)) {
            note_contest();
            if ((stamp.bytes & ~cell.written.repeated & cell.write.bytes) != 0) found(access, word, cell.write, stamp);
        }
        for (const auto& each : cell.reads) {
            if ((each.writes || stamp.writes) && is_unordered(each, stamp, true)) found(access, word, each, stamp);
        }
        auto& [latest, other] = cell.reads;
        const auto is_by_own_warp = [&](const Stamp& each) { return are_together(each, stamp, warp_size); };
        // A read by an earlier block races with any write, so it is the best to keep.
        const bool keeps_other = space_ == Space::global && other.time != 0 && other.time < machine.order.beginning();
        if (!keeps_other &&
            (!is_by_own_warp(latest) ||
             (latest.thread != stamp.thread && (is_by_own_warp(other) || !is_unordered(other, stamp, false))))) {
            const bool is_third_warp = !is_by_own_warp(other) && !are_together(other, latest, warp_size);
            if (is_third_warp && is_unordered(other, stamp, false)) drop_read(word, cell, other);
            other = latest;
        }
        latest = stamp;
    }

    void write(const Access& access, unsigned lane, Bits word, Cell& cell, const Stamp& stamp) {
        auto& old = cell.written;
        if (space_ == Space::shared && cell.write.time < machine.order.beginning()) old = {};
        const auto now = written_by(access, lane, word, stamp.bytes);
        const bool was_read = cell.reads[0].time != 0;
        const bool is_untouched = space_ == Space::global && was_read && (old.bytes & stamp.bytes) == 0;
        auto [differs, surely_differs, is_equal] =
            likeness(is_untouched ? written_by(access, lane, word, stamp.bytes, &machine.global) : old, now);
        const bool meets_write = !is_untouched && is_unordered(cell.write, stamp, true);
        // Threads that data sends to one place often bring equal values from different ones, as in a search by levels.
        if (meets_write && machine.global.has_lacked_data) differs = surely_differs;
        // What a copy brings is not known, but nobody stores over it on purpose.
        differs = differs || (cell.write.is_unawaited_copy && !stamp.is_unawaited_copy);
        if (meets_write && differs) found(access, word, cell.write, stamp, !surely_differs);
        const bool may_be_equal = meets_write && !differs && !is_equal;
        // Triton gives several threads of a program a copy of one element.
        const bool are_copies = scene.program.is_triton && are_together(cell.write, stamp, block_threads_);
        if (may_be_equal && !are_copies && !is_meant(cell.write, stamp))
            machine.leave_race_gap(Reason::race_unknown_values, stamp.place);
        const bool is_repeated = is_equal || (may_be_equal && !is_meant(cell.write, stamp));
        for (const auto& reader : cell.reads) {
            if (!is_unordered(reader, stamp, true)) continue;
            note_contest();
            if (!is_repeated) found(access, word, reader, stamp);
        }
        if (!is_repeated && may_follow_dropped_read(word, cell, stamp)) after_dropped_read_ = stamp.place;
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

    WrittenBuffers& buffers_;
    Space space_;
    unsigned unit_shift_ = std::min(unit_shift(scene.program, space_), 2U);
    std::uint32_t block_threads_ = to_dimension(round_up(scene.launch.block.volume(), warp_size));
    Time last_barrier_ = 0;
    std::uint32_t after_dropped_read_ = nowhere;  // The place of a write that no barrier orders after such a read.
    std::vector<VectorClock> dropped_reads_;      // For each 128 bytes of shared memory, the latest of each warp.
    Shadow<Cell, 8> shadow_;
    std::map<Time, std::vector<Dim3>> groups_;  // The blocks that ran from then on.
    std::map<std::tuple<std::uint32_t, std::uint32_t, bool>, int> suspects_by_places_;  // And whether of one warp.
    std::vector<RacingRead> suspects_;
    std::optional<RacingPair> two_writes_;  // The suspects came before it, so one of them may be its cause.
    std::optional<RacingPair> tested_;      // Its read is only compared.
    std::map<std::uint32_t, bool> tests_;   // By a read's place.
};

}  // namespace

Rule race(Machine& machine, WrittenBuffers& buffers, Space space) {
    return std::make_unique<Race>(machine, buffers, space);
}

}  // namespace launchcheck::ptx
