#include "state/seen_launches.h"

#include <algorithm>
#include <cstring>
#include <utility>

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

}  // namespace launchcheck
