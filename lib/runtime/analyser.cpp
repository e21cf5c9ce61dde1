#include "runtime/analyser.h"

#include <type_traits>

#include "runtime/checks/calls.h"
#include "runtime/checks/captures.h"
#include "runtime/checks/faults.h"
#include "runtime/checks/gpu_checks.h"
#include "runtime/checks/images.h"
#include "runtime/checks/launches.h"
#include "runtime/checks/markers.h"
#include "runtime/checks/patched_launches.h"
#include "runtime/checks/surveys.h"
#include "runtime/data/data_copies.h"
#include "runtime/log/launch_logger.h"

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

struct Analyser::Checks : CheckSet<CallCheck, CaptureCheck, CaptureErrors, CatchUp, CoreDumps, CoverageCheck,
                                   DataCopies, FaultCheck, ForkCheck, GpuChecks, GraphCheck, HandleCheck, HangCheck,
                                   ImageCheck, LaunchLogger, LimitCheck, Markers, OtherDeviceCheck, PatchedLaunches,
                                   PauseCheck, PutOffChecks, RefusalCount, StartCheck, StatsCheck, VerboseLogger> {
    using CheckSet::CheckSet;
};

Analyser::Analyser(const Trace* parents_start)
    : state_{journal_.counts(), parents_start, settings_.needs_markers(), settings_.has_gpu_checks()},
      checks_{std::make_unique<Checks>(check_, state_)} {
    if (settings_.stats || !settings_.also_on.empty() || settings_.needs_markers()) ++state_.slow_path_holds;
}

Analyser::~Analyser() = default;

template <class Event>
bool Analyser::see(Event& event) {
    return checks_->send(event, typename Route<Event>::Listeners{});
}

#define ROUTE(name, ...)                       \
    template <>                                \
    struct Route<event::name> {                \
        using Listeners = EachOf<__VA_ARGS__>; \
    };                                         \
    template bool Analyser::see(event::name& event);

// Every event, and who sees it, in their order. The checks in a FirstOf try to explain a failure, and the first that
// does ends the search. So a cause that makes any call fail comes first, and a check that takes whatever is left comes
// last. CatchUp comes before a finding, which must follow those of earlier calls, and before a change of the state that
// a logged call must not see.
using ExplainFault = EachOf<CatchUp, FirstOf<PutOffChecks, PatchedLaunches, FaultCheck, ForkCheck>>;
using ExplainRefusal = FirstOf<ExplainFault, StartCheck, CaptureErrors, ImageCheck, HandleCheck, LimitCheck>;
using ExplainCall = FirstOf<ExplainFault, StartCheck, CaptureErrors, CallCheck>;

// clang-format off
ROUTE(DriverStarting,        CoreDumps, PatchedLaunches)
ROUTE(DriverStarted,         State, VerboseLogger)
ROUTE(StartFailed,           VerboseLogger, FirstOf<ForkCheck, StartCheck>)
ROUTE(Unwatched,             CatchUp, State, CallCheck)
ROUTE(AssertPrinted,         FaultCheck)
ROUTE(TimePassed,            State, HangCheck)
ROUTE(StallEnded,            HangCheck)
ROUTE(HostFaulted,           CallCheck)
ROUTE(Pausing,               PutOffChecks, DataCopies, GpuChecks, PatchedLaunches, FaultCheck)
ROUTE(WorkEnding,            PutOffChecks, GpuChecks, PatchedLaunches, FaultCheck, CoreDumps)

ROUTE(Launching,             State, PauseCheck,
                             FirstOf<HandleCheck, EachOf<DataCopies, GpuChecks, PatchedLaunches, Markers>>)
ROUTE(LaunchAccepted,        State, Markers, VerboseLogger, LimitCheck, StatsCheck, OtherDeviceCheck, GpuChecks,
                             PatchedLaunches, DataCopies, LaunchLogger, CoverageCheck, CaptureCheck, HangCheck)
ROUTE(LaunchSampled,         LaunchLogger)
ROUTE(LaunchRefused,         CatchUp, State, Markers, RefusalCount, CoverageCheck, ExplainRefusal, CaptureCheck)
ROUTE(LastErrorRead,         CatchUp, CallCheck)

ROUTE(NodeGiving,            CatchUp, State, FirstOf<HandleCheck, PatchedLaunches>)
ROUTE(NodeAccepted,          State, VerboseLogger, LimitCheck, StatsCheck, OtherDeviceCheck, GpuChecks,
                             PatchedLaunches, DataCopies, LaunchLogger, CoverageCheck)
ROUTE(NodeRefused,           State, RefusalCount, CoverageCheck, ExplainRefusal, CaptureCheck)
ROUTE(GraphBuilding,         PatchedLaunches)
ROUTE(GraphBuilt,            CatchUp, State, LimitCheck, GpuChecks, PatchedLaunches)
ROUTE(GraphRefused,          FirstOf<ExplainFault, LimitCheck>)
ROUTE(Replaying,             State, FirstOf<HandleCheck, EachOf<PatchedLaunches, Markers>>, GraphCheck)
ROUTE(ReplayAccepted,        State, Markers, GpuChecks, PatchedLaunches, LaunchLogger, HangCheck)
ROUTE(ReplayRefused,         CatchUp, Markers, CaptureCheck, ExplainCall)
ROUTE(GraphEnding,           FirstOf<PatchedLaunches>)
ROUTE(ExecutableEnding,      CatchUp, State, GpuChecks, PatchedLaunches)

ROUTE(CallFailed,            CatchUp, CaptureCheck, ExplainCall)
ROUTE(TensorMapRefused,      FirstOf<ExplainFault, CallCheck>)
ROUTE(StackLimitRefused,     CatchUp, CallCheck)
ROUTE(ContextDestroyed,      CatchUp, State, Markers, GpuChecks, PatchedLaunches)
ROUTE(UsingStream,           HandleCheck)
ROUTE(StreamEnding,          State, Markers)
ROUTE(HostWaited,            GpuChecks, PatchedLaunches)
ROUTE(CaptureEndFailed,      CatchUp, CaptureCheck, ExplainCall)

ROUTE(ImageLoaded,           State, VerboseLogger)
ROUTE(LoadFailed,            CatchUp, State, ImageCheck)
ROUTE(ImageUnloading,        CatchUp, State, GpuChecks)
// clang-format on

bool Analyser::finish(Ending ending) {
    reader_.finish();
    return journal_.finish(ending);
}

}  // namespace launchcheck
