#pragma once

#include <memory>
#include <mutex>
#include <set>

#include "state/per_kernel.h"
#include "watch/inventory.h"
#include "watch/journal.h"

namespace launchcheck {

// For --stats: counts each kernel's launches, and tells the journal of each new shape.
class StatsWatch {
public:
    explicit StatsWatch(Journal& journal) : journal_{journal} {}

    void accepted(const Launch& launch, const KnownKernel& known, const std::shared_ptr<KernelState>& state);

private:
    struct Seen {
        std::mutex mutex;
        std::set<Launch> shapes;
        Counts::Counter* launches = nullptr;
    };

    Journal& journal_;
    PerKernel<Seen> seen_;
};

}  // namespace launchcheck
