#include "state/launch_log.h"

#include <algorithm>

namespace launchcheck {

std::optional<SeenLaunches::Sighting> LaunchLog::sighting_of(const Launch& launch, Digest digest) {
    const auto count = count_.load(std::memory_order_relaxed);
    const auto& last = entries_[(count - 1) % capacity];
    const auto begin = count == 1 ? 0 : entries_[(count - 2) % capacity].arguments_end;
    return seen_.admit(digest, last.handle, launch, *last.kernel,
                       {&bytes_[begin % byte_capacity], last.arguments_end - begin}, count);
}

LaunchLog::Contents LaunchLog::contents() const {
    // Its thread may be writing over the oldest, so those are left alone, and any that it has reached meanwhile are
    // dropped.
    constexpr std::size_t margin = 16;
    const auto oldest_kept = [](std::uint64_t count) { return count + margin - std::min(count + margin, capacity); };
    const auto count = count_.load(std::memory_order_acquire);
    const auto first = oldest_kept(count);
    Contents result;
    for (auto i = first; i < count; ++i) {
        const auto [handle, kernel, stream, moment, grid, block, shared, end] = entries_[i % capacity];
        constexpr std::uint32_t side = (1 << side_bits) - 1;
        const Launch launch{grid, {block & side, block >> side_bits & side, block >> 2 * side_bits}, shared};
        const auto begin = i == 0 ? 0 : entries_[(i - 1) % capacity].arguments_end;
        const bool intact = bytes_written_ - begin <= byte_capacity - margin * kept_bytes && end - begin <= kept_bytes;
        result.launches.push_back({handle,
                                   kernel,
                                   stream,
                                   moment,
                                   launch,
                                   is_marked_ ? markings_[i % capacity] : Marking{},
                                   {&bytes_[begin % byte_capacity], intact ? end - begin : 0}});
    }
    const auto lost = std::min(oldest_kept(count_), count);
    result.launches.erase(result.launches.begin(), result.launches.begin() + static_cast<std::ptrdiff_t>(lost - first));
    result.is_complete = lost == 0;
    return result;
}

LaunchLog& LaunchLogs::take() {
    const std::scoped_lock lock{mutex_};
    idle_.reserve(logs_.size() + 1);  // So that giving one back cannot fail.
    if (idle_.empty()) return logs_.emplace_back();
    auto& log = *idle_.back();
    idle_.pop_back();
    return log;
}

void LaunchLogs::give_back(LaunchLog& log) {
    const std::scoped_lock lock{mutex_};
    idle_.push_back(&log);
}

bool LaunchLogs::any() const {
    const std::scoped_lock lock{mutex_};
    return !logs_.empty();
}

std::vector<LaunchLog::Contents> LaunchLogs::contents() const {
    const std::scoped_lock lock{mutex_};
    std::vector<LaunchLog::Contents> all;
    all.reserve(logs_.size());
    for (const auto& log : logs_) all.push_back(log.contents());
    return all;
}

}  // namespace launchcheck
