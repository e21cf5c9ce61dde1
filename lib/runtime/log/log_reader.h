// Reads the log in the order of the calls, keeps the history, and runs the checks that need it: the dry runs, and those
// between launches.
//
// A thread of ours does that, every 10 ms while calls come, and else a few times a second. A program's thread does it
// where it must know the outcome: at a kernel's first launch, a failed call, the end of a test and the exit, and before
// the state forgets something that a record may need. The checks see the same records in the same order, whoever reads
// them and whenever. So the findings do not depend on timing.
//
// A pool may hold its lock or the GIL while its thread waits for the reader. So the reader never calls a framework.
#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "runtime/checks/dependent_launches.h"
#include "runtime/checks/dry_runs.h"
#include "runtime/checks/hazards.h"
#include "runtime/checks/host_races.h"

namespace launchcheck {

class LogReader {
public:
    // `check` names this reader.
    LogReader(const Check& check, State& state);

    // Returns once all calls that have returned so far are checked. Within one of those checks it does nothing.
    void catch_up();
    const LogHistory& history() const { return history_; }
    // For a thread whose log has no room.
    void make_room(ThreadLog& log);

    // Whether each call is to be checked before it returns.
    bool is_in_line() const { return is_in_line_.load(std::memory_order_relaxed); }
    void check_in_line();

    // Whether the sampler declines every launch.
    bool is_paused() const { return sampler_.is_paused(); }

    // These six catch up first.
    void set_paused(bool is_paused);
    void judge_patched();
    void await_data();
    void pause(event::Pausing& pausing, bool is_end);
    void run_held_launches();
    void try_fixes(std::vector<Finding>& findings, const LaunchCall& call, const FreshFacts& facts);
    // The process is about to end, so any later call is checked in line.
    void finish();

    // The next two are for our own thread. The first returns early if a ring has news.
    void wait_for_news(std::chrono::milliseconds timeout);
    void read_in_background(bool publishes_counts);
    // Has our own thread finish. It takes no lock and allocates nothing, so a signal's handler may call it. It gives up
    // if that thread stands still, as when it needs a lock that the caller holds.
    void finish_in_background() noexcept;

private:
    struct Kernel {
        const KnownKernel* known = nullptr;
        std::shared_ptr<KernelRecord> record;
    };

    // Runs `action` once all calls so far have been read.
    template <class Action>
    void after_reading(const Action& action);
    void count_checked() const;
    void wake();
    void read(const record::Head& head) noexcept;
    void on(const record::Launch& launch, Moment now);
    void on(const record::Replay& replay, Moment now);
    void on(const record::Transfer& transfer, Moment now);
    void on(const Ordering& call, Moment now);
    void on(const record::Allocated& allocated, Moment now);
    void on(const record::Freed& freed, Moment now);
    void on(const record::ContextEnded& ended, Moment now);
    void on(const record::TensorAllocated& /*tensor*/, Moment now) { history_.accesses.tensor_allocated(now); }
    void on(const record::TensorFreed& tensor, Moment now) { hazards_.races().tensor_freed(tensor.base, now); }
    void on(const record::PinnedChanged& changed, Moment now);
    void add_work(Position at, const Trace* trace = nullptr);
    // False if the kernel is not known.
    bool describe(Work& work, const void* handle, std::string_view arguments);
    std::shared_ptr<KernelRecord> record_of(const void* handle, const KnownKernel& known, StreamKey stream);
    void note_instrumented(Position at);
    void host_has_waited();

    const Check check_;
    State& state_;
    LogHistory history_;
    alignas(64) std::atomic<bool> is_in_line_ = false;  // The program's threads read it after each call.
    alignas(64) std::atomic<std::uint32_t> news_ = 0;   // A futex.
    std::atomic<bool> is_polling_ = false;
    std::uint64_t records_at_last_wait_ = 0;
    std::atomic<bool> is_asked_to_finish_ = false;
    std::atomic<bool> has_finished_ = false;
    std::atomic<std::thread::id> reading_thread_;

    alignas(64) std::atomic<std::uint64_t> records_read_ = 0;
    std::mutex mutex_;  // Guards the rest, and the changes of the history.
    Sampler sampler_;
    DataRuns data_runs_{check_, history_};
    DryRunCheck dry_runs_{check_, history_, sampler_, data_runs_};
    Hazards hazards_{check_, history_};
    HostRaces host_races_{check_, history_, hazards_.races()};
    DependentLaunches dependents_{check_, history_};
    Work work_;                    // Its memory serves launch after launch.
    std::string copied_to_;        // The latest destinations since the last replay, as 8 bytes each.
    std::uint64_t work_read_ = 0;  // A launch that waits for its data is not checked yet.
    std::uint64_t kernels_generation_ = 0;
    std::unordered_map<const void*, Kernel> kernels_;
    std::map<StreamKey, Moment> instrumented_;  // Each stream's latest such launch, until the host has waited for it.
};

// In a route, it lets the checks of the log go first.
struct CatchUp : Check {
    template <class Event>
    void on(const Event& /*event*/) const {
        reader.catch_up();
    }
};

// Asks the sampler once for a launch, so that all checks agree even if another thread begins or ends a pause.
struct PauseCheck : Check {
    void on(const event::Launching& launching) const { launching.attempt.is_paused = reader.is_paused(); }
};

// Runs the checks that were put off.
struct PutOffChecks : Check {
    // A launch that was passed over, or that waits for its data, may be behind a fault.
    void on(const event::Failure& failure) const {
        if (is_fatal(failure.error)) reader.run_held_launches();
    }

    void on(event::Pausing& pausing) const { reader.pause(pausing, false); }
    void on(event::WorkEnding& ending) const { reader.pause(ending, true); }
};

}  // namespace launchcheck
