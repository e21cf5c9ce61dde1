#pragma once

#include <mutex>
#include <optional>
#include <string_view>

#include "errors/errors.h"
#include "state/launch_log.h"
#include "watch/inventory.h"
#include "watch/reporter.h"

namespace launchcheck {

// Reports a kernel's fault once, with the launches that may be behind it.
class FaultWatch {
public:
    FaultWatch(Inventory& inventory, Reporter& reporter) : inventory_{inventory}, reporter_{reporter} {}

    LaunchLogs& logs() { return logs_; }

    // A call returned a fatal error. With no name, the call was our own.
    void surfaced(std::string_view call, CudaError error);

    // For before the end of a context, or with null of the process, after which a fault would be lost. It waits up to a
    // second for work that still runs, since a fault can take a third of that to surface.
    void look_for_fault(const void* context);

private:
    CUresult query(StreamKey stream);

    Inventory& inventory_;
    Reporter& reporter_;
    LaunchLogs logs_;
    std::mutex mutex_;
    std::optional<Finding> reported_;
};

}  // namespace launchcheck
