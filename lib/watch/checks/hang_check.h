#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "model/fault_facts.h"
#include "watch/step.h"

namespace launchcheck {

// A signal may end the process with no warning. So while the host waits long for kernels, its record has a finding that
// is taken back when the wait ends. Under --hang-timeout, this also stops the process.
class HangCheck : public Step {
public:
    explicit HangCheck(const Step& step) : Step{step} {}

    void on(const event::LaunchAccepted& accepted) { follow(accepted.attempt); }
    void on(const event::ReplayAccepted& accepted) { follow(accepted.attempt); }
    void on(const event::TimePassed& passed);
    void on(const event::StallEnded& ended);

private:
    using Time = std::chrono::steady_clock::time_point;

    // A number, and since when it has been the same.
    struct Steady {
        std::uint64_t value = 0;
        Time since = std::chrono::steady_clock::now();

        std::chrono::nanoseconds age_with(std::uint64_t latest, Time now);
    };

    void follow(const event::Attempt& attempt);
    std::uint64_t sum_of_markers();
    void note_time(Moment moment, Time now);
    void look_for_stall(Time now);
    void look_for_hang(Time now);
    Finding described(const FaultFacts& facts, std::optional<std::chrono::seconds> timeout) const;
    [[noreturn]] void stop();

    std::mutex mutex_;  // For the slots, and for the start and the end of a stall.
    std::set<const volatile std::uint32_t*> slots_;

    // These belong to the one thread that tells of time.
    std::map<Moment, Time> times_;  // Only where launches came before.
    std::uint64_t launches_ = 0;
    std::uint64_t polls_ = 0;
    Steady host_;
    Steady markers_;
    std::optional<FaultFacts> stall_;
};

}  // namespace launchcheck
