#include "runtime/sampler.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <limits>
#include <utility>

#include "model/digest.h"

namespace launchcheck {
namespace {

// Adds the arguments that look like a size or an index: no pointer, float or seed is as small.
Digest with_counts(Digest digest, const Kernel& kernel, std::string_view arguments) {
    constexpr std::uint64_t likely_count = 1 << 29;
    digest.add(1);
    if (!kernel.parameters) return digest;
    for (const auto [offset, size] : *kernel.parameters) {
        if ((size != 4 && size != 8) || offset + size > arguments.size()) continue;
        std::uint32_t low = 0;
        std::uint32_t high = 0;
        std::memcpy(&low, &arguments[offset], 4);
        if (size == 8) std::memcpy(&high, &arguments[offset + 4], 4);
        digest.add(high == 0 && low < likely_count ? low : likely_count);
    }
    return digest;
}

constexpr std::uint64_t runs_allowed = 5;      // Of the largest kind.
constexpr std::uint64_t small_share = 20;      // A small run has this part of the steps of the largest.
constexpr std::uint64_t least_charged = 1000;  // What a run costs beside its steps.
constexpr std::int64_t steps_for_parsing = 4000;

using Tried = TriedLaunches::Verdict;

bool is_as_hard(const Tried& one, const Tried& other) {
    return std::ranges::equal(one.rooms, other.rooms, std::less_equal{}) &&
           std::ranges::equal(one.numbers, other.numbers, std::greater_equal{});
}

// Whether one of its pointers has less room than it ever had: with a `factor` of 2, at most half.
bool has_least_room(const Tried& launch, const std::vector<Tried>& earlier, std::uint64_t factor) {
    for (std::size_t i = 0; i < launch.rooms.size(); ++i) {
        auto least = std::numeric_limits<std::uint64_t>::max();
        for (const auto& each : earlier) least = std::min(least, each.rooms.at(i));
        if ((launch.rooms[i] - 1) * factor + 1 < least) return true;
    }
    return false;
}

// A pointer that moves on, or a number that counts up, makes each launch harder than the last.
bool is_turn_of(std::uint64_t count) { return count <= 8 || std::has_single_bit(count); }

std::uint64_t number_at(const std::string& bytes, std::uint64_t offset, std::uint64_t size) {
    std::uint64_t number = 0;
    std::memcpy(&number, &bytes[offset], size);
    return number;
}

}  // namespace

std::uint32_t* SeenLaunches::find(Digest digest) {
    for (std::size_t other = 0; other < group_size; ++other) {
        auto& tag = tags_[slot_of(digest) ^ other];
        if (tag == tag_of(digest) || tag == ~tag_of(digest)) return &tag;
    }
    return nullptr;
}

// The first free slot of its group, or else a random one. With a fixed order, the launches of a loop could keep driving
// each other out.
std::size_t SeenLaunches::refuge_from(std::size_t slot) const {
    for (std::size_t other = 0; other < group_size; ++other) {
        if (tags_[slot ^ other] == 0) return slot ^ other;
    }
    return slot ^ (chance_.value >> (64 - group_bits));
}

// A new tag takes its own slot, the only one that `has` reads.
void SeenLaunches::insert(Digest digest) {
    if (find(digest)) return;
    const auto slot = slot_of(digest);
    chance_.add(1);
    tags_[refuge_from(slot)] = tags_[slot];
    tags_[slot] = tag_of(digest);
}

std::uint8_t& SeenLaunches::looks_for(const void* handle, Change change) {
    Digest digest;
    digest.add(reinterpret_cast<std::uintptr_t>(handle));
    return looks_[(slot_of(digest) + static_cast<std::size_t>(change)) % looks_.size()];
}

bool SeenLaunches::takes_shared_look(std::uint64_t count) {
    constexpr std::uint64_t interval = 61;  // A prime, so that it comes to every kernel of a loop in turn.
    constexpr std::uint64_t most_saved = 64;
    if (shared_until_ > count + most_saved * interval) return false;
    shared_until_ = std::max(shared_until_, count) + interval;
    return true;
}

std::optional<SeenLaunches::Sighting> SeenLaunches::admit(Digest digest, const void* handle, const Launch& launch,
                                                          const Kernel& kernel, std::string_view arguments,
                                                          std::uint64_t count) {
    constexpr std::uint64_t retry_interval = 1009;  // A prime near the least that a dry run costs.
    const auto sighting = [&] { return Sighting{this, handle, digest, count - std::exchange(last_look_, count)}; };
    if (auto* const tag = find(digest)) {
        if (*tag == tag_of(digest) || count < next_retry_) return std::nullopt;
        next_retry_ = count + retry_interval;
        *tag = tag_of(digest);
        return sighting();
    }
    const auto shape = shape_digest(handle, launch);
    const auto counts = with_counts(shape, kernel, arguments);
    auto& looks = looks_for(handle, !find(shape) ? Change::shape : !find(counts) ? Change::counts : Change::rest);
    if (looks < UINT8_MAX) {
        ++looks;
    } else if (!takes_shared_look(count)) {
        return std::nullopt;
    }
    for (const auto each : {shape, counts, digest}) insert(each);
    return sighting();
}

void SeenLaunches::Sighting::put_off() const {
    if (auto* const tag = seen->find(digest)) *tag = ~tag_of(digest);
}

void SeenLaunches::Sighting::look_closer() const {
    for (const auto change : {Change::shape, Change::counts, Change::rest}) seen->looks_for(handle, change) = 0;
}

Budget::Budget(Size size)
    : size_{size}, full_{static_cast<std::int64_t>(runs_allowed * (is_thorough() ? thorough_steps : usual_steps))} {}

std::optional<std::uint64_t> Budget::grant(const Request& request) const {
    auto most = is_thorough() && request.is_own ? thorough_steps : usual_steps;
    // It would only run out again.
    if (request.ran_out) most = is_thorough() ? usual_steps : usual_steps / 4;
    if (size_ == Size::unlimited) return most;

    const auto left = left_.load(std::memory_order_relaxed);
    const auto kept = request.is_own && request.novelty != Novelty::slight ? 0 : full_ / 2;
    // No one run takes all that is left.
    const auto steps = std::min(most, static_cast<std::uint64_t>(std::max<std::int64_t>(left - kept, 0)) / 2);
    if (request.novelty == Novelty::first)
        return request.is_own || left > 0 ? std::optional{std::max(steps, most / small_share)} : std::nullopt;
    const auto needed = std::min(most, 2 * std::max(request.last_steps, least_charged));
    return steps >= needed ? std::optional{steps} : std::nullopt;
}

void Budget::change_by(std::int64_t steps) {
    auto left = left_.load(std::memory_order_relaxed);
    while (!left_.compare_exchange_weak(left, std::clamp<std::int64_t>(left + steps, 0, full_))) {
    }
}

void Budget::charge_run(std::uint64_t steps) { change_by(-static_cast<std::int64_t>(steps + least_charged)); }

void Budget::charge_parsing() { change_by(-steps_for_parsing); }

// A step for each launch costs about as much as the fast path does.
void Budget::earn(std::uint64_t launches) { change_by(static_cast<std::int64_t>(launches)); }

bool TriedLaunches::is_steady(std::uint64_t offset, std::uint64_t number) {
    constexpr std::size_t most_values = 8;
    auto& values = values_[offset];
    if (values.size() <= most_values) values.insert(number);
    return values.size() <= most_values;
}

Tried TriedLaunches::described(const Launch& launch, const Arguments& arguments, const MemoryMap& memory) {
    constexpr std::uint64_t widest_access = 16;
    Tried result;
    Digest kind;
    for (const auto size : {launch.grid, launch.block, launch.cluster.value_or(Dim3{})}) {
        for (const auto axis : axes) kind.add(size[axis]);
    }
    kind.add(launch.granted_shared());
    std::vector<std::uint64_t> pointers;
    for (const auto [offset, size] : arguments.layout) {
        const auto end = std::min<std::uint64_t>(std::uint64_t{offset} + size, arguments.bytes.size());
        for (std::uint64_t at = offset; at < end;) {
            const bool is_word = at % 8 == 0 && at + 8 <= end;
            const auto word = is_word ? number_at(arguments.bytes, at, 8) : 0;
            const auto buffer = word == 0 ? std::nullopt : memory.innermost_at(word);
            // A struct's members are not known, and most of its numbers have 32 bits.
            const auto width = is_word && (buffer || size == 8) ? 8 : std::min<std::uint64_t>(4, end - at);
            if (buffer) {
                // Threads that write through one pointer may race with those that read through an equal one.
                const auto equal = std::ranges::find(pointers, word) - pointers.begin();
                kind.add(1 + word % widest_access + widest_access * equal);
                pointers.push_back(word);
                result.rooms.push_back(buffer->base + buffer->size - word);
            } else if (const auto number = number_at(arguments.bytes, at, width); is_steady(at, number)) {
                kind.add(0);
                kind.add(number);
            } else {
                kind.add(UINT64_MAX);
                result.numbers.push_back(number);
            }
            at += width;
        }
    }
    result.kind = kind.value;
    return result;
}

Tried TriedLaunches::judge(const Launch& launch, const Arguments& arguments, const MemoryMap& memory,
                           std::uint64_t unseen) {
    constexpr std::uint64_t marked_kinds = 32;
    auto verdict = described(launch, arguments, memory);
    verdict.kind += unseen;
    const auto found = hardest_.find(verdict.kind);
    if (found == hardest_.end()) {
        verdict.novelty = kinds_ == 0 ? Novelty::first : kinds_ < marked_kinds ? Novelty::marked : Novelty::slight;
        return verdict;
    }
    const auto& earlier = found->second;
    if (std::ranges::any_of(earlier, [&](const Tried& each) { return is_as_hard(each, verdict); })) return verdict;
    // The last piece of a loop over a buffer has at most half the room of the piece before.
    verdict.nears_the_end = has_least_room(verdict, earlier, 2);
    if (verdict.nears_the_end) {
        verdict.novelty = Novelty::marked;
    } else if (is_turn_of(has_least_room(verdict, earlier, 1) ? ++with_less_room_ : ++otherwise_harder_)) {
        verdict.novelty = Novelty::slight;
    }
    return verdict;
}

void TriedLaunches::remember(Tried verdict) {
    constexpr std::size_t most_kinds = 1024;
    constexpr std::size_t most_of_a_kind = 8;
    if (hardest_.size() == most_kinds) hardest_.clear();
    auto& hardest = hardest_[verdict.kind];
    if (hardest.empty()) ++kinds_;
    std::erase_if(hardest, [&](const Tried& each) { return is_as_hard(verdict, each); });
    if (hardest.size() == most_of_a_kind) hardest.erase(hardest.begin());
    hardest.push_back(std::move(verdict));
}

}  // namespace launchcheck
