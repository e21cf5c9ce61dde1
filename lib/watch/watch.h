#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "driver/call_arguments.h"
#include "settings/settings.h"
#include "watch/capture_watch.h"
#include "watch/failed_calls.h"
#include "watch/fault_watch.h"
#include "watch/graph_watch.h"
#include "watch/handle_watch.h"
#include "watch/launch_judge.h"
#include "watch/load_watch.h"
#include "watch/markers.h"
#include "watch/other_device_watch.h"
#include "watch/stats_watch.h"

namespace launchcheck {

// A launch that the runtime refused by itself, so that the driver never saw it.
struct RuntimeRefusal {
    const void* stub = nullptr;  // The kernel's host function, or a handle of it.
    Launch launch;
    CUstream stream = nullptr;
    int code = 0;
};

// A launch or a replay that needs more than the quick path, from before it is passed on until after.
struct Attempt {
    std::string_view name;
    Prediction prediction;
    bool is_replay = false;
    bool reported = false;
    bool is_sample = false;     // It is one of the few that are looked at whatever their kernel.
    std::uint64_t capture = 0;  // Its id, if the stream is being captured.
    std::optional<Marker> marker;
};

// One watched process.
class Watch {
public:
    // `parents_start` is where CUDA was initialised before this process was forked, if it was.
    explicit Watch(const Trace* parents_start) : handles_{inventory_, reporter_, parents_start} {}

    const Settings& settings() const { return settings_; }
    Journal& journal() { return journal_; }
    Reporter& reporter() { return reporter_; }
    Inventory& inventory() { return inventory_; }
    HandleWatch& handles() { return handles_; }
    LoadWatch& loads() { return loads_; }
    CaptureWatch& captures() { return captures_; }
    GraphWatch& graphs() { return graphs_; }
    FaultWatch& faults() { return faults_; }

    // These three are the path of every good launch. They take no lock and allocate nothing.

    [[gnu::always_inline]] bool is_destroyed(CUstream stream) const {
        return is_created_stream(stream) && inventory_.streams().gone(stream);
    }

    // The kernel, if there is nothing to do for this launch but to log it.
    [[gnu::always_inline]] const KnownKernel* plainly_good(const LaunchCall& call) const {
        if (sees_every_launch_ || captures_.any() || dry_runs_.is_waiting() || is_destroyed(call.stream))
            return nullptr;
        const auto* known = inventory_.known(call.handle);
        return known && known->is_settled && known->envelope.holds(call.launch) &&
                       gives_all_arguments(call, known->kernel)
                   ? known
                   : nullptr;
    }

    // `kernel` is null for a graph.
    [[gnu::always_inline]] void log_launch(LaunchLog& log, const LaunchCall& call, const Kernel* kernel) const {
        const auto argument_bytes = kernel ? copy_arguments(call, *kernel, log.room()) : 0;
        log.append(call.handle, kernel, inventory_.key_of(call.stream), inventory_.clock().now(), call.launch,
                   argument_bytes);
    }

    Prediction predict(const LaunchCall& call) const;
    void before_launch(const LaunchCall& call, Attempt& attempt);
    void after_launch(const LaunchCall& call, const Attempt& attempt, CudaError result, LaunchLog& log);

    // For a node that was added or changed by a call of its own.
    void node_returned(const LaunchCall& call, const Attempt& attempt, CudaError result);

    // The runtime fetches a kernel at its first use, by a name that a stripped program holds nowhere else.
    void stub_resolved(const void* stub, const void* handle);
    void runtime_refused(const RuntimeRefusal& refusal);
    void last_error_read(const LastError& last, CudaError error);

    // Failing to update an executable graph is an ordinary answer, so it is a finding only where a rule is broken.
    enum class GraphCall : std::uint8_t { instantiate, update };
    void graph_refused(std::string_view name, CUgraph graph, GraphCall call, CudaError error);
    void graph_built(CUgraphExec executable, CUgraph graph);

    void call_returned(const ApiCall& call, CudaError result);

    bool is_captured(CUstream stream);

    // For before the driver is called, after which another thread may be handed the same handle.
    void stream_ends(CUstream stream);

    void driver_starts();

    // Reports what would otherwise wait for a later call: a fault that has not surfaced, and a dry run's doubt.
    void catch_up(const void* context);

    // For while the driver still answers. With null, it is the process that ends.
    void work_ends(const void* context);
    void context_ended(const void* context);

private:
    void after_replay(const LaunchCall& call, const Attempt& attempt, CudaError result, LaunchLog& log);
    void place_marker(const LaunchCall& call, const Attempt& attempt, bool defer);
    void log_slowly(LaunchLog& log, const LaunchCall& call, const Attempt& attempt, const Kernel* kernel);
    void survey(const LaunchCall& call, const KnownKernel& known);
    void launch_refused(const LaunchCall& call, const std::string& symbol, const Attempt& attempt, CudaError error,
                        const void* stub = nullptr);
    void driver_refused(const LaunchCall& call, const Attempt& attempt, CudaError error);
    bool is_process_wide(std::string_view call, CudaError error);
    std::string symbol_of_stub(const void* stub);

    Settings settings_ = Settings::from_environment();
    const bool surveys_ = settings_.stats || !settings_.also_on.empty();
    const bool sees_every_launch_ = surveys_ || settings_.faults == Faults::mark;
    Journal journal_{settings_};
    Reporter reporter_{journal_};
    Inventory inventory_{settings_.faults == Faults::mark};
    DryRunWatch dry_runs_{settings_.dry_runs, inventory_, reporter_};
    LaunchJudge judge_{inventory_, reporter_, dry_runs_};
    HandleWatch handles_;
    LoadWatch loads_{inventory_, reporter_};
    CaptureWatch captures_{inventory_, reporter_};
    GraphWatch graphs_{inventory_, reporter_};
    FaultWatch faults_{inventory_, reporter_};
    Markers markers_{inventory_, journal_};
    StatsWatch stats_{journal_};
    OtherDeviceWatch other_devices_{settings_.also_on, reporter_};

    std::mutex mutex_;
    std::map<const void*, std::string> stub_symbols_;
};

}  // namespace launchcheck
