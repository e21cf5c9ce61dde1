// The checks of calls that fail for another reason than a launch's numbers.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/check.h"

namespace launchcheck {

// Notes what went wrong in calls other than launches.
struct CallCheck : Check {
    void on(const event::CallFailed& failed) const;
    void on(const event::TensorMapRefused& refused) const;
    void on(const event::HostFaulted& faulted) const;
    void on(const event::StackLimitRefused& refused) const;
    void on(const event::LastErrorRead& read) const;
    void on(const event::Unwatched& unwatched) const { journal.add_blind_spot(unwatched.why, true); }
};

// Says why CUDA could not start, and explains the calls that then fail.
struct StartCheck : Check {
    void on(const event::StartFailed& failed);
    bool on(const event::Failure& failure);
    bool on(const event::LaunchRefused& refused);

    std::atomic<bool> has_failed = false;
};

// Explains the calls of a process that was forked after CUDA had started.
class ForkCheck : public Check {
public:
    explicit ForkCheck(const Check& check) : Check{check} {}

    bool on(const event::Failure& failure);

private:
    std::mutex mutex_;  // Guards the next.
    std::vector<Finding> reported_;
};

// Explains calls with a bad kernel, stream or context. One that the driver may crash on is reported before the call.
class HandleCheck : public Check {
public:
    explicit HandleCheck(const Check& check) : Check{check} {}

    bool on(const event::Launching& launching) const;
    bool on(const event::Replaying& replaying) const { return on(event::UsingStream{replaying.attempt.call.stream}); }
    bool on(const event::UsingStream& use) const;
    bool on(const event::LaunchRefused& refused) const;

private:
    bool explain(const LaunchCall& call, HandleFacts facts, std::optional<CudaError> error) const;
};

}  // namespace launchcheck
