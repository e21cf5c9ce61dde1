#pragma once

#include <mutex>
#include <set>

#include "model/device.h"
#include "model/envelope.h"
#include "model/kernel.h"
#include "state/handle_table.h"

namespace launchcheck {

struct KnownKernel {
    Envelope envelope;
    const Device* device = nullptr;
    bool starts_dependents = false;  // Or may. It is looked for only under --faults mark.
    bool is_settled = false;         // No dry run is due at each launch.
    Kernel kernel;                   // Without its name, so that kernels with the same limits share one entry.

    auto operator<=>(const KnownKernel&) const = default;
};

// The facts last seen for each kernel handle, which any thread reads without a lock. Their limits only decide whether a
// launch deserves a closer look, so one that is out of date costs time but never gives a wrong finding.
class KnownKernels {
public:
    // The result stays valid for as long as this table does.
    const KnownKernel* find(const void* handle) const { return table_.find(handle); }

    void remember(const void* handle, KnownKernel known);
    void forget(const void* handle);

private:
    HandleTable<KnownKernel> table_;
    std::mutex writing_;
    std::set<KnownKernel> values_;
};

}  // namespace launchcheck
