// Queues a copy of the data that steers a launch, if the kernel's DataSampler chooses it. It is the only work that we
// give a GPU by default.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/check.h"
#include "runtime/data/data_copy.h"
#include "runtime/data/data_sampler.h"

namespace launchcheck {

class DataCopies : public Check {
public:
    // A stream takes 83 us to copy a launch's most.
    static constexpr std::uint64_t most_for_a_launch = 4 << 20;
    static constexpr std::uint64_t most_for_a_process = 256 << 20;

    explicit DataCopies(const Check& check) : Check{check} {}

    void on(const event::Launching& launching);
    // The launch's policy needs the kernel's sampler.
    void on(const event::KernelAccepted& accepted);
    void on(const event::Pausing& /*pausing*/) { bytes_left_ = most_for_a_process; }

private:
    struct LatestCopy {
        StreamKey stream;
        std::weak_ptr<const Room> room;
    };

    bool takes_all(const KernelRecord& record) const { return settings.is_thorough() && record.identity().is_own; }
    // Null if the kernel needs no data.
    DataSampler* sampler_for(KernelRecord& record);
    std::uint64_t allowance(KernelRecord& record, std::uint64_t passed_over);
    std::unique_ptr<RoomInUse> room_for(const LaunchCall& call, const Device& device, std::size_t bytes);
    void queue(DataCopy& copy, const LaunchCall& call, const KernelRecord& record);

    std::atomic<std::int64_t> bytes_left_ = most_for_a_process;
    std::mutex mutex_;                  // Guards the rest.
    std::deque<DataSampler> samplers_;  // The fast path's table points to them for ever.
    std::map<const Device*, LatestCopy> latest_copies_;
};

}  // namespace launchcheck
