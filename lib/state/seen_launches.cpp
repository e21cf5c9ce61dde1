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

// What stood there moves to the other slot of its pair, so that two launches of a loop do not keep driving each other
// out.
void SeenLaunches::insert(Digest digest) {
    if (has_in_pair(digest)) return;
    const auto slot = slot_of(digest);
    if (const auto before = std::exchange(tags_[slot], tag_of(digest))) tags_[slot ^ 1] = before;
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
    if (has_in_pair(digest)) return std::nullopt;
    const auto shape = shape_digest(handle, launch);
    const auto counts = with_counts(shape, kernel, arguments);
    auto& looks = looks_for(handle, !has_in_pair(shape)    ? Change::shape
                                    : !has_in_pair(counts) ? Change::counts
                                                           : Change::rest);
    if (looks < UINT8_MAX) {
        ++looks;
    } else if (!takes_shared_look(count)) {
        return std::nullopt;
    }
    for (const auto each : {shape, counts, digest}) insert(each);
    return Sighting{this, handle, digest, count - std::exchange(last_look_, count)};
}

void SeenLaunches::Sighting::look_closer() const {
    for (const auto change : {Change::shape, Change::counts, Change::rest}) seen->looks_for(handle, change) = 0;
}

}  // namespace launchcheck
