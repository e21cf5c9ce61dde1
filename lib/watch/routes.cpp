// Which steps see an event, and in which order.

#include "watch/checks/between_launches.h"
#include "watch/checks/call_check.h"
#include "watch/checks/capture_check.h"
#include "watch/checks/coverage_check.h"
#include "watch/checks/dry_run_check.h"
#include "watch/checks/fault_check.h"
#include "watch/checks/fork_check.h"
#include "watch/checks/graph_check.h"
#include "watch/checks/handle_check.h"
#include "watch/checks/hang_check.h"
#include "watch/checks/image_check.h"
#include "watch/checks/limit_check.h"
#include "watch/checks/other_device_check.h"
#include "watch/checks/start_check.h"
#include "watch/checks/stats_check.h"
#include "watch/checks/twin_check.h"
#include "watch/core_dumps.h"
#include "watch/markers.h"
#include "watch/narrator.h"
#include "watch/routing.h"
#include "watch/watch.h"

namespace launchcheck {

struct Watch::Steps
    : StepSet<BetweenLaunches, CallCheck, CaptureCheck, CaptureErrors, CoreDumps, CoverageCheck, DryRunCheck,
              FaultCheck, ForkCheck, GraphCheck, HandleCheck, HangCheck, ImageCheck, LimitCheck, Markers, Narrator,
              OtherDeviceCheck, RefusalCount, StartCheck, StatsCheck, TwinCheck> {
    using StepSet::StepSet;
};

Watch::Watch(const Trace* parents_start)
    : state_{parents_start, settings_.needs_markers()},
      steps_{std::make_unique<Steps>(
          Step{settings_, state_, journal_, reporter_, VerboseLog{settings_.verbose}, detours_, allowance_})} {}

Watch::~Watch() = default;

template <class Event>
bool Watch::see(Event& event) {
    record(state_, event);
    const bool explained = steps_->send(event, typename Route<Event>::Steps{});
    if constexpr (std::is_base_of_v<event::KernelAccepted, Event>) settle(event);
    return explained;
}

#define ROUTE(name, ...)                   \
    template <>                            \
    struct Route<event::name> {            \
        using Steps = EachOf<__VA_ARGS__>; \
    };                                     \
    template bool Watch::see(event::name& event);

// Every event, and the steps that see it after the state has recorded it, in their order. Those in a FirstOf try to
// explain a failure, and the first that does ends the search. So a cause that makes any call fail comes first, and one
// that takes whatever is left comes last.

using ExplainRefusal = FirstOf<FaultCheck, ForkCheck, StartCheck, CaptureErrors, ImageCheck, HandleCheck, LimitCheck>;
using ExplainCall = FirstOf<FaultCheck, ForkCheck, StartCheck, CaptureErrors, CallCheck>;

// clang-format off
ROUTE(DriverStarting,        CoreDumps)
ROUTE(DriverStarted,         Narrator)
ROUTE(StartFailed,           Narrator, FirstOf<ForkCheck, StartCheck>)
ROUTE(LibrariesUnloaded)
ROUTE(Unwatched,             CallCheck)
ROUTE(AssertPrinted,         FaultCheck)
ROUTE(TimePassed,            HangCheck)
ROUTE(StallEnded,            HangCheck)
ROUTE(HostFaulted,           CallCheck)
ROUTE(Pausing,               DryRunCheck, TwinCheck, FaultCheck)
ROUTE(WorkEnding,            DryRunCheck, TwinCheck, FaultCheck, CoreDumps)

ROUTE(Launching,             FirstOf<HandleCheck, EachOf<TwinCheck, Markers>>)
ROUTE(LaunchAccepted,        Markers, Narrator, LimitCheck, StatsCheck, OtherDeviceCheck, DryRunCheck, TwinCheck,
                             BetweenLaunches, CoverageCheck, CaptureCheck, HangCheck)
ROUTE(LaunchNew,             Narrator, LimitCheck, DryRunCheck, BetweenLaunches)
ROUTE(LaunchRefused,         Markers, RefusalCount, CoverageCheck, ExplainRefusal, CaptureCheck)
ROUTE(LastErrorRead,         CallCheck)

ROUTE(NodeGiving,            HandleCheck)
ROUTE(NodeAccepted,          Narrator, LimitCheck, StatsCheck, OtherDeviceCheck, DryRunCheck, TwinCheck, CoverageCheck)
ROUTE(NodeRefused,           RefusalCount, CoverageCheck, ExplainRefusal, CaptureCheck)
ROUTE(GraphBuilt,            LimitCheck, TwinCheck)
ROUTE(GraphRefused,          FirstOf<FaultCheck, ForkCheck, LimitCheck>)
ROUTE(Replaying,             FirstOf<HandleCheck, Markers>, GraphCheck)
ROUTE(ReplayAccepted,        Markers, DryRunCheck, TwinCheck, BetweenLaunches, HangCheck)
ROUTE(ReplayRefused,         Markers, CaptureCheck, ExplainCall)
ROUTE(ExecutableChanged)
ROUTE(NodeEnabled)
ROUTE(ExecutableEnding,      TwinCheck)

ROUTE(CallSucceeded)
ROUTE(CallFailed,            CaptureCheck, ExplainCall)
ROUTE(TensorMapRefused,      FirstOf<FaultCheck, ForkCheck, CallCheck>)
ROUTE(StackLimitRefused,     CallCheck)
ROUTE(ErrorLeft)

ROUTE(ContextCreated)
ROUTE(PrimaryRetained)
ROUTE(PrimariesAsked)
ROUTE(PrimaryReleasing)
ROUTE(PrimaryReleased)
ROUTE(ContextDestroyed,      Markers, TwinCheck)
ROUTE(PeerAccessChanged)

ROUTE(StreamCreated)
ROUTE(UsingStream,           HandleCheck)
ROUTE(StreamEnding,          Markers)
ROUTE(StreamAwaited,         TwinCheck)
ROUTE(ContextAwaited,        TwinCheck)
ROUTE(EventRecorded)
ROUTE(EventAwaited,          TwinCheck)
ROUTE(EventEnding)
ROUTE(StreamWaits)
ROUTE(StreamSignals)
ROUTE(ObjectUsed)
ROUTE(ContextFlagged)
ROUTE(Transferred,           BetweenLaunches)
ROUTE(CaptureBegun)
ROUTE(CaptureEnding)
ROUTE(CaptureEndFailed,      CaptureCheck, ExplainCall)

ROUTE(Allocated)
ROUTE(Freed,                 TwinCheck)
ROUTE(Exported)
ROUTE(Imported)
ROUTE(ImportClosed)

ROUTE(CodeCompiled)
ROUTE(PtxLinking)
ROUTE(LinkEnding)
ROUTE(ImageLoaded,           Narrator)
ROUTE(LoadFailed,            ImageCheck)
ROUTE(ImageUnloading,        TwinCheck)
ROUTE(KernelFetched)
ROUTE(LibraryModuleFetched)
ROUTE(KernelFunctionFetched)
ROUTE(KernelsEnumerated)
ROUTE(StubResolved)
ROUTE(AttributeSetting)
ROUTE(AttributeSet)
// clang-format on

}  // namespace launchcheck
