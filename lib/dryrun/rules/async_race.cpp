// shared-race and proxy-fence, where asynchronous work meets other accesses to shared memory. Two threads' own accesses
// are left to race.cpp.
//
// Such work takes whole tiles. So each page of shared memory keeps a short list of who last wrote and read which of its
// units. A thread's read counts only if its value goes anywhere, which a second run of its block shows: pipelines load
// ahead from a stage that they then never use.

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <vector>

#include "dryrun/engine/addressing.h"
#include "dryrun/rules/races.h"

namespace launchcheck::ptx {
namespace {

// One side of a race.
struct Touch {
    std::optional<AsyncKind> kind;  // Nothing for a thread's own access.
    bool writes = false;
    bool is_sure = true;
    bool is_small_copy = false;  // A cp.async. Compilers put no proxy fence after one.
    std::uint8_t lane = 0;
    std::uint16_t warp = 0;  // Among the blocks that run together.
    std::uint32_t place = 0;
    Queue queue = 0;
    Time time = 0;                 // For asynchronous work, its number in the queue.
    std::uint32_t read_count = 0;  // Tells a thread's read from the others of its warp.
    Bits units = 0;
};

constexpr Time not_yet = UINT32_MAX;  // The time of a cp.async that was not awaited.

struct Page {
    std::vector<Touch> writes;
    std::vector<Touch> reads;
};

struct SuspectRead {
    Dim3 block;
    Touch read;
    Mistake mistake;
};

bool is_threads_own(const Access& access) {
    return access.area->space == Space::shared && access.strength != Strength::bulk && !is_signal(access.strength);
}

// Numbers each warp's reads, which are the same in each run of a block.
class ReadCounter {
public:
    void begin(const Machine& machine) { counts_.assign(machine.warps.size(), 0); }
    void count(const Access& access) {
        counts_[access.actor.group_warp] += is_threads_own(access) && !access.writes ? 1 : 0;
    }
    std::uint32_t of(const Actor& actor) const { return counts_[actor.group_warp]; }

private:
    std::vector<std::uint32_t> counts_;
};

class UseSeeker : public Observer {
public:
    UseSeeker(Machine& machine, const std::vector<SuspectRead>& suspects) : machine_{machine}, suspects_{suspects} {}

    void begin(std::span<const Dim3> /*blocks*/) override { reads_.begin(machine_); }
    void access(const Access& access) override { reads_.count(access); }

    Lanes taint(const Access& read, Lanes /*unwritten*/) override {
        const bool is_suspect = is_threads_own(read) && std::ranges::any_of(suspects_, [&](const SuspectRead& each) {
                                    return is_by(each, read.actor) && each.read.read_count == reads_.of(read.actor);
                                });
        return is_suspect ? read.inside() : 0;
    }

    void use(const Use& use) override {
        if (confirmed || !use.actor.is_sure()) return;
        confirmed = &*std::ranges::find_if(suspects_, [&](const auto& each) { return is_by(each, use.taint.actor); });
        machine_.last_step = 0;
    }

    const SuspectRead* confirmed = nullptr;

private:
    static bool is_by(const SuspectRead& suspect, const Actor& actor) {
        return suspect.read.warp == actor.group_warp && suspect.read.place == actor.place;
    }

    Machine& machine_;
    const std::vector<SuspectRead>& suspects_;
    ReadCounter reads_;
};

std::string_view noun_of(AsyncKind kind) {
    return kind == AsyncKind::copy ? "bulk copy" : kind == AsyncKind::wgmma ? "wgmma" : "tcgen05 instruction";
}

class AsyncRace : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void begin(std::span<const Dim3> blocks) override {
        pages_.resize(blocks.size() * pages_in_block_);
        for (auto& [writes, reads] : pages_) {
            writes.clear();
            reads.clear();
        }
        reads_.begin(machine);
    }

    void access(const Access& access) override {
        reads_.count(access);
        if (is_threads_own(access)) add(access, access.is_copy ? not_yet : machine.order.now());
    }

    void copy_done(const Access& access) override { add(access, machine.order.now()); }

    void async_access(const AsyncAccess& access) override {
        auto touch = touch_by(access.actor, access.writes);
        touch.kind = access.kind;
        touch.queue = access.queue;
        touch.time = access.number;
        add(touch, access.owner, access.parts, nullptr);
    }

    void conclude(std::uint64_t most_steps) override {
        UseSeeker seeker{machine, suspects_};
        const std::array<Observer*, 1> observers{&seeker};
        if (!suspects_.empty()) run_block(machine, {suspects_.front().block, observers, most_steps, Depth::taints});
        if (seeker.confirmed) mistake = seeker.confirmed->mistake;
        if (!mistake && !suspects_.empty())
            machine.leave_race_gap(Reason::race_unused_read, suspects_.front().read.place);
        if (!mistake) mistake = unfenced_;
    }

private:
    static Touch touch_by(const Actor& actor, bool writes) {
        return {.writes = writes,
                .is_sure = actor.is_sure(),
                .lane = static_cast<std::uint8_t>(first_of(actor.lanes)),
                .warp = static_cast<std::uint16_t>(actor.group_warp),
                .place = actor.place};
    }

    void add(const Access& access, Time time) {
        if (access.inside() == 0) return;
        auto touch = touch_by(access.actor, access.writes);
        touch.is_small_copy = access.is_copy;
        touch.time = time;
        touch.read_count = reads_.of(access.actor);
        parts_.clear();
        for_each_lane(access.is_uniform ? only(first_of(access.inside())) : access.inside(),
                      [&](unsigned lane) { add_bytes(parts_, shared_index(access, lane), access.bytes); });
        machine.steps += 2 + parts_.size() / 2;
        add(touch, access.owner, parts_, &access);
    }

    // A touch takes the place of those that it stands for from now on: all that are done before a write, and its own
    // warp's of the same kind.
    void add(Touch now, std::uint32_t owner, std::span<const PagePart> parts, const Access* own) {
        if (mistake) return;
        for (const auto [number, units] : parts) {
            auto& page = pages_[owner * pages_in_block_ + number];
            now.units = units;
            auto& same_kind = now.writes ? page.writes : page.reads;
            for (auto* list : {&page.writes, &page.reads}) {
                for (auto& earlier : *list) {
                    if ((earlier.units & units) == 0) continue;
                    const bool is_own = list == &same_kind && earlier.warp == now.warp && earlier.kind == now.kind &&
                                        earlier.queue == now.queue;
                    const bool is_done = (now.writes || earlier.writes) && judge(earlier, now, number, own);
                    if (is_own || (now.writes && is_done)) earlier.units &= ~units;
                }
                std::erase_if(*list, [](const Touch& each) { return each.units == 0; });
            }
            auto* const last = same_kind.empty() ? nullptr : &same_kind.back();
            if (last && is_same_work(*last, now)) {
                last->units |= units;
            } else {
                same_kind.push_back(now);
            }
        }
    }

    static bool is_same_work(const Touch& a, const Touch& b) {
        return std::tie(a.kind, a.warp, a.queue, a.time, a.is_sure, a.is_small_copy) ==
                   std::tie(b.kind, b.warp, b.queue, b.time, b.is_sure, b.is_small_copy) &&
               (a.kind || a.writes || a.read_count == b.read_count);
    }

    // The lanes of a warp count as one here.
    bool is_done(const Touch& earlier, const Touch& now) const {
        if (earlier.kind) return machine.order.done_in(now.warp, earlier.queue) > earlier.time;
        return earlier.time != not_yet &&
               (earlier.warp == now.warp ||
                machine.order.is_before(earlier.warp * warp_size, earlier.time, now.warp * warp_size));
    }

    // For two touches of the same units, of which one writes. Returns whether the earlier is done.
    bool judge(const Touch& earlier, const Touch& now, std::uint32_t page, const Access* own) {
        const bool is_ordered = is_done(earlier, now);
        // CUTLASS prefetches by copying again and again into bytes that nothing reads.
        if ((!earlier.kind && !now.kind) || (earlier.kind && now.kind && earlier.writes && now.writes))
            return is_ordered;
        const bool lacks_fence = is_ordered && !earlier.kind && !earlier.is_small_copy && !now.writes &&
                                 std::ranges::none_of(machine.blocks, &Block::has_unseen_copies) &&
                                 !machine.order.is_fenced(earlier.warp, earlier.time, now.warp);
        if (mistake || (is_ordered && (!lacks_fence || unfenced_))) return is_ordered;
        if (machine.has_lost_threads() || std::ranges::any_of(machine.blocks, &Block::is_order_unknown)) {
            machine.leave_race_gap(Reason::race_flag, now.place);
        } else if (!earlier.is_sure || !now.is_sure) {
            machine.leave_race_gap(Reason::branch_on_data, (now.is_sure ? earlier : now).place);
        } else {
            found(
                earlier, now,
                std::size_t{page} * page_bytes + std::countr_zero(earlier.units & now.units) * std::size_t{unit_bytes},
                own, lacks_fence);
        }
        return is_ordered;
    }

    void found(const Touch& earlier, Touch now, std::size_t index, const Access* own, bool lacks_fence) {
        constexpr std::size_t most_suspects = 64;  // Each is searched for at each read of the second run.
        if (own) {
            const auto lanes = lanes_where(own->inside(), [&](unsigned lane) {
                return shared_index(*own, lane) < index + unit_bytes && shared_index(*own, lane) + own->bytes > index;
            });
            now.lane = static_cast<std::uint8_t>(first_of(lanes));
            index = std::max(index, shared_index(*own, now.lane));
        }
        const auto& threads_own = earlier.kind ? now : earlier;
        const bool is_by_read = !threads_own.kind && !threads_own.writes;
        const auto block = machine.blocks.front().index;
        if (is_by_read && !suspects_.empty() && (suspects_.size() == most_suspects || suspects_.front().block != block))
            return;

        const auto& area = machine.areas[machine.areas.shared_from(index)];
        const Witness witness{.thread = thread_at(now),
                              .location = scene.program.location_of(now.place),
                              .offset = static_cast<std::int64_t>(shared_base + index - area.base),
                              .memory = machine.areas.name_of(area),
                              .writes = now.writes,
                              .instruction = now.place,
                              .is_certain = false};
        const Mistake made{witness, with_witness(lacks_fence ? fence_finding(earlier, now, witness)
                                                             : race_finding(earlier, now, witness),
                                                 witness)};
        if (is_by_read) return suspects_.push_back({block, threads_own, made});
        (lacks_fence ? unfenced_ : mistake) = made;
    }

    ThreadId thread_at(const Touch& touch) const {
        const auto& warp = machine.warps[touch.warp];
        return {warp.block->index, index_in(scene.launch.block, warp.index * warp_size + touch.lane)};
    }

    // "thread (0, 0, 0) of block (1, 0, 0) reads byte 16 of `tile`", or "a wgmma by thread ...".
    static std::string action_of(const Touch& now, const Witness& witness) {
        return (now.kind ? format("a {} by ", noun_of(*now.kind)) : "") + access_text(witness);
    }

    std::string subject_of(const Touch& earlier, const Witness& witness) const {
        const auto& warp = machine.warps[earlier.warp];
        const auto block = warp.block->index == witness.thread.block ? "" : " of block " + to_text(warp.block->index);
        return format("{}warp {}{}", earlier.kind ? format("a {} of ", noun_of(*earlier.kind)) : "", warp.index, block);
    }

    const MemoryBarrier* barrier_of(const Touch& work) const {
        for (const auto& block : machine.blocks) {
            for (const auto& [address, barrier] : block.memory_barriers) {
                if (work.kind && barrier.queue == work.queue) return &barrier;
            }
        }
        return nullptr;
    }

    // Why the earlier touch is not done, and the wait that is missing.
    std::pair<std::string, std::string> missing_wait(const Touch& earlier, const Touch& now) const {
        constexpr std::string_view unless_early =
            " If the stage was read before it was ever filled, it is the reader that must wait for the copy's "
            "mbarrier.";
        if (const auto* barrier = barrier_of(earlier)) {
            const auto phase = earlier.time - std::min(earlier.time, barrier->ended_before_init);
            return {format("That copy ends with phase {} of {}, and nothing here has waited for that phase.", phase,
                           name_of(*barrier, machine.areas)),
                    format("First {}.", with_number(terms.mbarrier_wait, phase % 2))};
        }
        const auto refill = [&](std::string fix) { return now.kind && now.writes ? fix.append(unless_early) : fix; };
        if (earlier.kind == AsyncKind::copy)
            return {"A bulk copy reads shared memory until its own thread has waited for its group.",
                    format("Before the write, call {} in the thread that started the copy. Other threads that write "
                           "must then wait for it at a barrier.",
                           terms.store_wait)};
        if (earlier.kind == AsyncKind::wgmma)
            return {"A wgmma reads its operands until its own threads have waited for it.",
                    refill(format(
                        "Release the stage only after {}, and wait for the release before the stage is filled again.",
                        terms.wgmma_wait))};
        if (earlier.kind)
            return {
                "A tcgen05 instruction reads its operands until a later tcgen05.commit has arrived at its mbarrier.",
                refill("Wait on that mbarrier before the stage is filled again.")};
        if (earlier.time == not_yet)
            return {"A cp.async is done only when the thread that started it has waited for it.",
                    format("Wait with {}, and then call {}.", terms.copy_wait, terms.barrier)};
        return {
            "No barrier or mbarrier orders the two.",
            earlier.writes
                ? format("Let the writers call {} and then {}, before this starts.", terms.proxy_fence, terms.barrier)
                : refill("Wait until all readers have released the stage, on its mbarrier or at a barrier, before "
                         "it is filled again.")};
    }

    Finding race_finding(const Touch& earlier, const Touch& now, const Witness& witness) const {
        auto [why, fix] = missing_wait(earlier, now);
        auto finding = advised(rule::shared_race,
                               format("{} while {} may still be {} it", action_of(now, witness),
                                      subject_of(earlier, witness), earlier.writes ? "writing" : "reading"),
                               why, std::move(fix));
        add_caller(finding, now.place);
        finding.related.push_back({format("Nothing orders it against this {}.", earlier.kind ? noun_of(*earlier.kind)
                                                                                : earlier.writes ? "write"
                                                                                                 : "read"),
                                   scene.program.location_of(earlier.place)});
        add_caller(finding, earlier.place);
        return finding;
    }

    Finding fence_finding(const Touch& write, const Touch& now, const Witness& witness) const {
        auto finding = advised(
            rule::proxy_fence,
            format("{}, which {} wrote with no {} after the write", action_of(now, witness), subject_of(write, witness),
                   terms.proxy_fence),
            format("A {} reads shared memory through the async proxy. Without that fence, it may get the bytes from "
                   "before the write.",
                   noun_of(*now.kind)),
            format("Let each thread that writes call {} after its writes, and before any barrier that follows them.",
                   terms.proxy_fence));
        add_caller(finding, now.place);
        finding.related.push_back({"The bytes were written here.", scene.program.location_of(write.place)});
        return finding;
    }

    std::size_t pages_in_block_ = divide_up(machine.areas.shared_bytes(), page_bytes);
    std::vector<Page> pages_;  // By rank, and then by page.
    std::vector<PagePart> parts_;
    ReadCounter reads_;
    std::vector<SuspectRead> suspects_;  // All of one block.
    std::optional<Mistake> unfenced_;
};

}  // namespace

Rule async_race(Machine& machine) { return std::make_unique<AsyncRace>(machine); }

}  // namespace launchcheck::ptx
