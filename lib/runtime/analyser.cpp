#include "runtime/analyser.h"

#include <type_traits>

#include "runtime/check.h"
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

// The means by which routes.cpp states its table.

// All of these steps see the event.
template <class... Checks>
struct EachOf {};

// These see it until one has explained it.
template <class... Checks>
struct FirstOf {};

template <class Event>
struct Route;

// One of each step. `send` is true if the event was explained.
template <class... All>
class CheckSet : All... {
public:
    explicit CheckSet(const Check& check) : All{check}... {}

    template <class Event, class... Checks>
    bool send(Event& event, EachOf<Checks...> /*route*/) {
        bool explained = false;
        ((explained = send_to<Checks>(event) || explained), ...);
        return explained;
    }

    template <class Event, class... Checks>
    bool send(Event& event, FirstOf<Checks...> /*route*/) {
        return (send_to<Checks>(event) || ...);
    }

private:
    template <class TheCheck, class Event>
    bool send_to(Event& event) {
        if constexpr (!std::is_base_of_v<Check, TheCheck>) {
            return send(event, TheCheck{});
        } else if constexpr (std::is_void_v<decltype(TheCheck::on(event))>) {
            TheCheck::on(event);
            return false;
        } else {
            return TheCheck::on(event);
        }
    }
};

// Opens the fast path for a kernel, once no check needs to see each of its launches.
void Analyser::enable_fast_path(const event::KernelAccepted& accepted) {
    const auto* handle = accepted.attempt.call.handle;
    const auto* published = state_.kernels.known(handle);
    if (!accepted.known || !published || published->has_fast_path) return;
    const auto record = accepted.record_in(state_);
    if (record && record->has_fast_path && record->launches_to_compare <= 0)
        state_.kernels.enable_fast_path(handle, *record, *accepted.known);
}

// Which steps see an event, and in which order.

struct Analyser::Checks
    : CheckSet<BetweenLaunches, CallCheck, CaptureCheck, CaptureErrors, CoreDumps, CoverageCheck, DryRunCheck,
               FaultCheck, ForkCheck, GraphCheck, HandleCheck, HangCheck, ImageCheck, LimitCheck, Markers,
               VerboseLogger, OtherDeviceCheck, RefusalCount, StartCheck, StatsCheck, GpuChecks> {
    using CheckSet::CheckSet;
};

Analyser::Analyser(const Trace* parents_start)
    : state_{parents_start, settings_.needs_markers()},
      checks_{std::make_unique<Checks>(
          Check{settings_, state_, journal_, reporter_, VerboseLog{settings_.verbose}, slow_path_holds_, budget_})} {}

Analyser::~Analyser() = default;

template <class Event>
bool Analyser::see(Event& event) {
    record(state_, event);
    const bool explained = checks_->send(event, typename Route<Event>::Checks{});
    if constexpr (std::is_base_of_v<event::KernelAccepted, Event>) enable_fast_path(event);
    return explained;
}

#define ROUTE(name, ...)                    \
    template <>                             \
    struct Route<event::name> {             \
        using Checks = EachOf<__VA_ARGS__>; \
    };                                      \
    template bool Analyser::see(event::name& event);

// Every event, and the steps that see it after the state has recorded it, in their order. Those in a FirstOf try to
// explain a failure, and the first that does ends the search. So a cause that makes any call fail comes first, and one
// that takes whatever is left comes last.

using ExplainRefusal = FirstOf<FaultCheck, ForkCheck, StartCheck, CaptureErrors, ImageCheck, HandleCheck, LimitCheck>;
using ExplainCall = FirstOf<FaultCheck, ForkCheck, StartCheck, CaptureErrors, CallCheck>;

// clang-format off
ROUTE(DriverStarting,        CoreDumps)
ROUTE(DriverStarted,         VerboseLogger)
ROUTE(StartFailed,           VerboseLogger, FirstOf<ForkCheck, StartCheck>)
ROUTE(LibrariesUnloaded)
ROUTE(Unwatched,             CallCheck)
ROUTE(AssertPrinted,         FaultCheck)
ROUTE(TimePassed,            HangCheck)
ROUTE(StallEnded,            HangCheck)
ROUTE(HostFaulted,           CallCheck)
ROUTE(Pausing,               DryRunCheck, GpuChecks, FaultCheck)
ROUTE(WorkEnding,            DryRunCheck, GpuChecks, FaultCheck, CoreDumps)

ROUTE(Launching,             FirstOf<HandleCheck, EachOf<GpuChecks, Markers>>)
ROUTE(LaunchAccepted,        Markers, VerboseLogger, LimitCheck, StatsCheck, OtherDeviceCheck, DryRunCheck, GpuChecks,
                             BetweenLaunches, CoverageCheck, CaptureCheck, HangCheck)
ROUTE(LaunchNew,             VerboseLogger, LimitCheck, DryRunCheck, BetweenLaunches)
ROUTE(LaunchRefused,         Markers, RefusalCount, CoverageCheck, ExplainRefusal, CaptureCheck)
ROUTE(LastErrorRead,         CallCheck)

ROUTE(NodeGiving,            HandleCheck)
ROUTE(NodeAccepted,          VerboseLogger, LimitCheck, StatsCheck, OtherDeviceCheck, DryRunCheck, GpuChecks, CoverageCheck)
ROUTE(NodeRefused,           RefusalCount, CoverageCheck, ExplainRefusal, CaptureCheck)
ROUTE(GraphBuilt,            LimitCheck, GpuChecks)
ROUTE(GraphRefused,          FirstOf<FaultCheck, ForkCheck, LimitCheck>)
ROUTE(Replaying,             FirstOf<HandleCheck, Markers>, GraphCheck)
ROUTE(ReplayAccepted,        Markers, DryRunCheck, GpuChecks, BetweenLaunches, HangCheck)
ROUTE(ReplayRefused,         Markers, CaptureCheck, ExplainCall)
ROUTE(ExecutableChanged)
ROUTE(NodeEnabled)
ROUTE(ExecutableEnding,      GpuChecks)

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
ROUTE(ContextDestroyed,      Markers, GpuChecks)
ROUTE(PeerAccessChanged)

ROUTE(StreamCreated)
ROUTE(UsingStream,           HandleCheck)
ROUTE(StreamEnding,          Markers)
ROUTE(StreamAwaited,         GpuChecks)
ROUTE(ContextAwaited,        GpuChecks)
ROUTE(EventRecorded)
ROUTE(EventAwaited,          GpuChecks)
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
ROUTE(Freed,                 GpuChecks)
ROUTE(Exported)
ROUTE(Imported)
ROUTE(ImportClosed)

ROUTE(CodeCompiled)
ROUTE(PtxLinking)
ROUTE(LinkEnding)
ROUTE(ImageLoaded,           VerboseLogger)
ROUTE(LoadFailed,            ImageCheck)
ROUTE(ImageUnloading,        GpuChecks)
ROUTE(KernelFetched)
ROUTE(LibraryModuleFetched)
ROUTE(KernelFunctionFetched)
ROUTE(KernelsEnumerated)
ROUTE(StubResolved)
ROUTE(AttributeSetting)
ROUTE(AttributeSet)
// clang-format on

}  // namespace launchcheck
