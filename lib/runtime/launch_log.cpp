#include "runtime/launch_log.h"

#include <algorithm>

namespace launchcheck {

bool LaunchLog::newest_first(const Visit& visit) const {
    // The log's thread may be writing over the oldest entries. So those are not read, and an entry is dropped if the
    // thread has come near it meanwhile.
    constexpr std::size_t margin = 16;
    const auto is_kept = [&](std::uint64_t index) { return count_ - index <= capacity - margin; };
    for (auto i = count_.load(std::memory_order_acquire); i-- > 0;) {
        if (!is_kept(i)) return false;
        const auto [handle, kernel, stream, moment, grid, block, shared, end] = entries_[i % capacity];
        constexpr std::uint32_t side = (1 << side_bits) - 1;
        const Launch launch{grid, {block & side, block >> side_bits & side, block >> 2 * side_bits}, shared};
        const auto begin = i == 0 ? 0 : entries_[(i - 1) % capacity].arguments_end;
        const bool intact = bytes_written_ - begin <= byte_capacity - margin * kept_bytes && end - begin <= kept_bytes;
        const LoggedLaunch logged{handle,
                                  kernel,
                                  stream,
                                  moment,
                                  launch,
                                  is_marked_ ? markings_[i % capacity] : Marking{},
                                  {&bytes_[begin % byte_capacity], intact ? end - begin : 0}};
        if (!is_kept(i)) return false;
        if (!visit(logged)) break;
    }
    return true;
}

LaunchLog::Contents LaunchLog::contents() const {
    Contents result;
    result.is_complete = newest_first([&](const LoggedLaunch& launch) {
        result.launches.push_back(launch);
        return true;
    });
    std::ranges::reverse(result.launches);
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

Repeats LaunchLogs::repeats_of(std::uint16_t counter) const {
    const std::scoped_lock lock{mutex_};
    Repeats sum;
    for (const auto& log : logs_) {
        const auto [checked, passed_over] = log.samples.repeats_of(counter);
        sum = {sum.checked + checked, sum.passed_over + passed_over};
    }
    return sum;
}

std::vector<LaunchLog::Contents> LaunchLogs::contents() const {
    const std::scoped_lock lock{mutex_};
    std::vector<LaunchLog::Contents> all;
    all.reserve(logs_.size());
    for (const auto& log : logs_) all.push_back(log.contents());
    return all;
}

bool LaunchLogs::newest_first(const LaunchLog::Visit& visit) const {
    std::vector<const LaunchLog*> all;
    std::unique_lock lock{mutex_};
    all.reserve(logs_.size());
    for (const auto& log : logs_) all.push_back(&log);
    lock.unlock();
    bool is_complete = true;
    for (const auto* log : all) is_complete = log->newest_first(visit) && is_complete;
    return is_complete;
}

}  // namespace launchcheck
