#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string_view>

#include "errors/errors.h"
#include "watch/inventory.h"
#include "watch/reporter.h"

namespace launchcheck {

// Explains calls that were made with a bad handle, or in a process that cannot use CUDA.
class HandleWatch {
public:
    // `parents_start` is where CUDA was initialised before this process was forked, if it was.
    HandleWatch(Inventory& inventory, Reporter& reporter, const Trace* parents_start)
        : inventory_{inventory}, reporter_{reporter}, parents_start_{parents_start}, start_{parents_start} {}

    // True the first time.
    bool initialised();
    const Trace* start() const { return start_; }

    // Reports a stream or a kernel that the driver may crash on. These are true if they reported.
    bool check_before(const LaunchCall& call);
    bool check_before(CUstream stream);

    bool explain_refusal(const LaunchCall& call, CudaError error);
    bool explain_fork(std::string_view call, CudaError error);

private:
    bool report(const LaunchCall& call, HandleFacts facts, std::optional<CudaError> error);

    Inventory& inventory_;
    Reporter& reporter_;
    const Trace* const parents_start_;
    std::atomic<const Trace*> start_;
    std::mutex mutex_;
    std::optional<Finding> forked_;
};

}  // namespace launchcheck
