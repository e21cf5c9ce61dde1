#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "check/silent_check.h"
#include "settings/choices.h"
#include "state/per_kernel.h"
#include "watch/inventory.h"
#include "watch/reporter.h"

namespace launchcheck {

// Chooses the live launches to dry-run, and reports what that finds.
class DryRunWatch {
public:
    DryRunWatch(DryRuns mode, Inventory& inventory, Reporter& reporter)
        : mode_{mode}, inventory_{inventory}, reporter_{reporter} {}

    // Whether a finding waits for its stream's next launch.
    bool is_waiting() const { return waiting_count_.load(std::memory_order_relaxed) != 0; }

    void accepted(const LaunchCall& call, const KnownKernel& known);

    // Looks at the launches that a refusal's fixes suggest.
    void check_fixes(std::vector<Finding>& findings, const LaunchCall& call, const FreshFacts& facts);

    // No launch will come now.
    void flush();

private:
    struct Studied {
        KernelCode code;
        std::uint64_t visits = 0;
        std::set<std::size_t> tried;  // Hashes of shapes and arguments.
    };
    struct Waiting {
        Finding finding;
        Trace trace;
        Extent buffer;
        Arguments arguments;
        int patience = 1000;  // In launches on other streams, each of which it slows.
    };

    std::shared_ptr<Studied> study(const std::shared_ptr<KernelState>& state, const Device& device);
    bool is_due(Studied& studied, const LaunchCall& call, const std::string& arguments);
    void settle_waiting(StreamKey stream, const Arguments& next);
    GivenArguments given(std::string bytes);

    const DryRuns mode_;
    Inventory& inventory_;
    Reporter& reporter_;
    std::atomic<std::size_t> waiting_count_ = 0;
    std::mutex mutex_;
    PerKernel<Studied> studied_;
    std::map<StreamKey, Waiting> waiting_;
};

}  // namespace launchcheck
