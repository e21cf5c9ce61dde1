#include "runtime/analyser.h"

#include <type_traits>

#include "runtime/checks/calls.h"
#include "runtime/checks/captures.h"
#include "runtime/checks/dry_runs.h"
#include "runtime/checks/faults.h"
#include "runtime/checks/gpu_checks.h"
#include "runtime/checks/hazards.h"
#include "runtime/checks/images.h"
#include "runtime/checks/launches.h"
#include "runtime/checks/markers.h"
#include "runtime/checks/surveys.h"

namespace launchcheck {

// All of these see the event.
template <class... Listeners>
struct EachOf {};

// These see the event until one has explained it.
template <class... Listeners>
struct FirstOf {};

template <class Event>
struct Route;

// One of each check. `send` is true if the event was explained.
template <class... All>
class CheckSet : All... {
public:
    CheckSet(const Check& check, State& its_state) : All{check}..., state_{its_state} {}

    template <class Event, class... Listeners>
    bool send(Event& event, EachOf<Listeners...> /*route*/) {
        bool explained = false;
        ((explained = send_to<Listeners>(event) || explained), ...);
        return explained;
    }

    template <class Event, class... Listeners>
    bool send(Event& event, FirstOf<Listeners...> /*route*/) {
        return (send_to<Listeners>(event) || ...);
    }

private:
    // A listener that takes neither the event nor a base of it fails to compile.
    template <class Listener, class Event>
    bool send_to(Event& event) {
        if constexpr (std::is_same_v<Listener, State>) {
            state_.on(event);
        } else if constexpr (!std::is_base_of_v<Check, Listener>) {
            return send(event, Listener{});
        } else if constexpr (std::is_void_v<decltype(Listener::on(event))>) {
            Listener::on(event);
        } else {
            return Listener::on(event);
        }
        return false;
    }

    State& state_;
};

struct Analyser::Checks
    : CheckSet<BetweenLaunches, CallCheck, CaptureCheck, CaptureErrors, CoreDumps, CoverageCheck, DryRunCheck,
               FaultCheck, ForkCheck, GraphCheck, HandleCheck, HangCheck, ImageCheck, LimitCheck, Markers,
               VerboseLogger, OtherDeviceCheck, RefusalCount, StartCheck, StatsCheck, GpuChecks> {
    using CheckSet::CheckSet;
};

Analyser::Analyser(const Trace* parents_start)
    : state_{parents_start, settings_.needs_markers()},
      sampler_{settings_.dry_runs == DryRuns::all ? Sampler::Mode::all
               : settings_.gate.require_checked   ? Sampler::Mode::thorough
                                                  : Sampler::Mode::usual,
               [this](std::uint64_t pointer) { return state_.bounds_of(pointer); }, journal_.counts(),
               state_.slow_path_holds},
      checks_{std::make_unique<Checks>(
          Check{settings_, state_, journal_, reporter_, VerboseLog{settings_.verbose}, sampler_}, state_)} {
    if (settings_.stats || settings_.gpu_checks || !settings_.also_on.empty() || settings_.needs_markers())
        ++state_.slow_path_holds;
}

Analyser::~Analyser() = default;

void Analyser::enable_fast_path(const event::KernelAccepted& accepted) {
    const auto* handle = accepted.attempt.call.handle;
    const auto* published = state_.kernels.known(handle);
    if (accepted.record && published && !published->has_fast_path &&
        !sampler_.needs_each_launch(accepted.record->samples))
        state_.kernels.enable_fast_path(handle, *accepted.record, *accepted.known);
}

template <class Event>
bool Analyser::see(Event& event) {
    const bool explained = checks_->send(event, typename Route<Event>::Listeners{});
    if constexpr (std::is_base_of_v<event::KernelAccepted, Event>) enable_fast_path(event);
    return explained;
}

#define ROUTE(name, ...)                       \
    template <>                                \
    struct Route<event::name> {                \
        using Listeners = EachOf<__VA_ARGS__>; \
    };                                         \
    template bool Analyser::see(event::name& event);

// Every event, and who sees it, in their order. The checks in a FirstOf try to explain a failure, and the first that
// does ends the search. So a cause that makes any call fail comes first, and a check that takes whatever is left comes
// last. A launch that was passed over may be behind a fault, so it is dry-run before the fault is reported.
using ExplainFault = FirstOf<DryRunCheck, FaultCheck, ForkCheck>;
using ExplainRefusal = FirstOf<ExplainFault, StartCheck, CaptureErrors, ImageCheck, HandleCheck, LimitCheck>;
using ExplainCall = FirstOf<ExplainFault, StartCheck, CaptureErrors, CallCheck>;

// clang-format off
ROUTE(DriverStarting,        CoreDumps)
ROUTE(DriverStarted,         State, VerboseLogger)
ROUTE(StartFailed,           VerboseLogger, FirstOf<ForkCheck, StartCheck>)
ROUTE(Unwatched,             State, CallCheck)
ROUTE(AssertPrinted,         FaultCheck)
ROUTE(TimePassed,            State, DryRunCheck, HangCheck)
ROUTE(StallEnded,            HangCheck)
ROUTE(HostFaulted,           CallCheck)
ROUTE(Pausing,               State, DryRunCheck, GpuChecks, FaultCheck)
ROUTE(WorkEnding,            State, DryRunCheck, GpuChecks, FaultCheck, CoreDumps)
ROUTE(Exiting,               DryRunCheck)

ROUTE(Launching,             State, FirstOf<HandleCheck, EachOf<GpuChecks, Markers>>)
ROUTE(LaunchAccepted,        State, Markers, VerboseLogger, LimitCheck, StatsCheck, OtherDeviceCheck, DryRunCheck,
                             GpuChecks, BetweenLaunches, CoverageCheck, CaptureCheck, HangCheck)
ROUTE(LaunchNew,             State, LimitCheck, DryRunCheck, BetweenLaunches)
ROUTE(LaunchRefused,         State, Markers, RefusalCount, CoverageCheck, ExplainRefusal, CaptureCheck)
ROUTE(LastErrorRead,         CallCheck)

ROUTE(NodeGiving,            State, HandleCheck)
ROUTE(NodeAccepted,          State, VerboseLogger, LimitCheck, StatsCheck, OtherDeviceCheck, DryRunCheck, GpuChecks,
                             CoverageCheck)
ROUTE(NodeRefused,           State, RefusalCount, CoverageCheck, ExplainRefusal, CaptureCheck)
ROUTE(GraphBuilt,            State, LimitCheck, GpuChecks)
ROUTE(GraphRefused,          FirstOf<ExplainFault, LimitCheck>)
ROUTE(Replaying,             State, FirstOf<HandleCheck, Markers>, GraphCheck)
ROUTE(ReplayAccepted,        State, Markers, DryRunCheck, GpuChecks, BetweenLaunches, HangCheck)
ROUTE(ReplayRefused,         Markers, CaptureCheck, ExplainCall)
ROUTE(ExecutableEnding,      State, GpuChecks)

ROUTE(CallFailed,            CaptureCheck, ExplainCall)
ROUTE(TensorMapRefused,      FirstOf<ExplainFault, CallCheck>)
ROUTE(StackLimitRefused,     CallCheck)

ROUTE(ContextDestroyed,      State, Markers, GpuChecks)

ROUTE(UsingStream,           HandleCheck)
ROUTE(StreamEnding,          State, Markers)
ROUTE(StreamAwaited,         State, DryRunCheck, GpuChecks)
ROUTE(ContextAwaited,        State, DryRunCheck, GpuChecks)
ROUTE(EventAwaited,          State, DryRunCheck, GpuChecks)
ROUTE(Transferred,           State, BetweenLaunches)
ROUTE(CaptureEndFailed,      CaptureCheck, ExplainCall)

ROUTE(Freed,                 DryRunCheck, State, GpuChecks)

ROUTE(ImageLoaded,           State, VerboseLogger)
ROUTE(LoadFailed,            State, ImageCheck)
ROUTE(ImageUnloading,        State, GpuChecks)
// clang-format on

bool Analyser::finish(Ending ending) {
    event::Exiting exiting;
    see(exiting);
    return journal_.finish(ending);
}

}  // namespace launchcheck
