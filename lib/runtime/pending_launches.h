// The launches that may still be running, and what their arguments pointed to.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "errors/errors.h"
#include "model/call_facts.h"
#include "model/fault_facts.h"
#include "process/host_memory.h"
#include "runtime/log/history.h"
#include "runtime/state.h"

namespace launchcheck {

// The logged launches, by whether they can have been running when the GPU stopped. Those that markers show not to have
// begun are in neither list.
struct PendingLaunches {
    std::vector<RecentLaunch> finished;
    std::vector<RecentLaunch> unfinished;  // Oldest first.
    bool some_were_dropped = false;
};

PendingLaunches pending_launches(const LogHistory& history);

struct IdleWait {
    std::vector<StreamKey> finished;
    std::optional<CudaError> fault;
    bool is_still_running = false;
};

// Asks the streams that have unfinished launches until all are done. `context` is null for all contexts. Launches
// before `since` are known to be done. In a capture asking is not allowed, so no stream is asked.
IdleWait wait_until_idle(const State& state, const LogHistory& history, const void* context,
                         std::chrono::milliseconds timeout, Moment since = 0);

// Tells what addresses pointed to. It is for after a failure: making one reads the process's memory map.
class Pointees {
public:
    Pointees(const State& state, const LogHistory& history) : state_{state}, history_{history} {}

    // As the host saw it at that moment.
    Pointee at(std::uint64_t address, Moment moment) const;

    // As a kernel that was launched then would find it.
    Pointee for_launch(std::uint64_t address, Moment moment, StreamKey stream);

private:
    Pointee of(std::uint64_t address, const std::optional<MemoryMap::Past>& past) const;
    bool reads_host_memory(const void* context);

    const State& state_;
    const LogHistory& history_;
    HostMemory host_;
    std::map<const void*, bool> reads_host_memory_;
};

// The facts on a fault from the logged launches, with each replay standing for its graph's kernels.
FaultFacts past_launches(const PendingLaunches& pending, const State& state, const LogHistory& history);

}  // namespace launchcheck
