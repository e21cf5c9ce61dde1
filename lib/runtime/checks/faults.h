// The checks of kernels that fault or hang.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "driver/core_dumps.h"
#include "model/fault_facts.h"
#include "runtime/check.h"

namespace launchcheck {

// Reports a kernel's fault once, with the launches that may be behind it.
class FaultCheck : public Check {
public:
    explicit FaultCheck(const Check& check) : Check{check} {}

    bool on(const event::Failure& failure);
    void on(const event::Pausing& pausing);
    void on(const event::AssertPrinted& printed);

private:
    // With no name, the call was our own.
    void surfaced(std::string_view call, CudaError error);

    std::mutex mutex_;  // Guards the next.
    std::optional<Finding> reported_;
    // The driver prints a failed assert under its own locks, and we ask the driver under the lock above. So the printed
    // line needs another lock.
    std::mutex printed_mutex_;  // Guards the next.
    std::string assert_printed_;
};

// A signal may end the process with no warning. So while the host waits long for kernels, its record has a finding that
// is taken back when the wait ends. Under --hang-timeout, this also stops the process.
class HangCheck : public Check {
public:
    explicit HangCheck(const Check& check) : Check{check} {}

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

    // Only the thread that sends TimePassed uses the rest.
    std::map<Moment, Time> times_;  // Only where launches came before.
    std::uint64_t launches_ = 0;
    std::uint64_t polls_ = 0;
    Steady host_;
    Steady markers_;
    std::optional<FaultFacts> stall_;
};

// --faults dump.
struct CoreDumps : Check {
    // `run` has armed it already, before the program had threads.
    void on(const event::DriverStarting& /*starting*/) const {
        if (settings.faults == Faults::dump && settings.run.empty() && !state.start)
            arm_core_dump(".", settings.hang_timeout.has_value());
    }

    void on(const event::WorkEnding& ending) const {
        if (settings.faults == Faults::dump && !ending.context) remove_core_dump_pipe();
        const auto totals = journal.counts().totals();
        if (settings.faults != Faults::dump || totals.launches + totals.graph_replays == 0) return;
        await_core_dump(settings.run.empty() ? "." : std::filesystem::path{settings.run}.parent_path());
    }
};

}  // namespace launchcheck
