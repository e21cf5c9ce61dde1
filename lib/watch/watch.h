#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "callsite/site_finder.h"
#include "check/check.h"
#include "driver/launch_call.h"
#include "state/doomed_nodes.h"
#include "watch/inventory.h"
#include "watch/journal.h"
#include "watch/settings.h"

namespace launchcheck {

// A launch that the runtime refused by itself, so that the driver never saw it.
struct RuntimeRefusal {
    const void* stub = nullptr;  // The kernel's host function, or a handle of it.
    Launch launch;
    CUstream stream = nullptr;
    int code = 0;
};

// What is expected of a launch before it is passed on.
struct Prediction {
    const KnownKernel* known = nullptr;
    bool is_good = false;  // If it is, and the driver agrees, there is nothing more to do.
};

// One watched process.
class Watch {
public:
    const Settings& settings() const { return settings_; }
    Journal& journal() { return journal_; }
    Inventory& inventory() { return inventory_; }

    // The path of every launch. It takes no lock, allocates nothing and does not call the driver.
    [[gnu::always_inline]] Prediction predict(const LaunchCall& call) const {
        const auto* known = inventory_.known(call.handle);
        if (!known) return {};
        return {known,
                known->envelope.holds(call.launch) || !breaks_a_rule({call.launch, known->kernel, *known->device})};
    }

    void launch_accepted(LaunchCall call);
    void launch_refused(LaunchCall call, Prediction prediction, CudaError error);

    // The runtime fetches a kernel at its first use, by a name that a stripped program holds nowhere else.
    void stub_resolved(const void* stub, const void* handle);
    void runtime_refused(const RuntimeRefusal& refusal);

    // The driver has taken or refused all of a graph's nodes. Failing to update an executable graph is an ordinary
    // answer, so it is a finding only where a rule is broken.
    enum class GraphCall : std::uint8_t { instantiate, update };
    void graph_judged(CUgraph graph, GraphCall call, CudaError result);

private:
    void explain_refusal(const LaunchCall& call, const std::string& symbol, Prediction prediction, CudaError error);
    Judgement judge_with_history(FreshFacts& facts);
    void report_unexplained(Finding finding, CudaError error);
    void report(std::vector<Finding> findings, const Trace& trace);
    std::string symbol_of_stub(const void* stub);

    Settings settings_ = Settings::from_environment();
    Journal journal_{settings_};
    Inventory inventory_;
    SiteFinder sites_;
    DoomedNodes doomed_nodes_;

    std::mutex mutex_;
    std::map<const void*, std::string> stub_symbols_;
    std::optional<Finding> first_fault_;
};

}  // namespace launchcheck
