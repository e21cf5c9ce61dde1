// Events in, facts out: the only way in which the state changes.

#pragma once

#include "driver/launch_call.h"
#include "runtime/events.h"
#include "runtime/state.h"

namespace launchcheck {

// For an event that only checks need.
template <class Event>
void record(State& /*state*/, const Event& /*event*/) {}

// In record_lifetimes.cpp.
void record(State& state, const event::DriverStarted& started);
void record(State& state, const event::LibrariesUnloaded& unloaded);
void record(State& state, const event::Unwatched& unwatched);
void record(State& state, event::TimePassed& passed);
void record(State& state, const event::CallSucceeded& call);
void record(State& state, const event::ErrorLeft& left);
void record(State& state, const event::ContextCreated& created);
void record(State& state, const event::PrimaryRetained& retained);
void record(State& state, event::PrimariesAsked& asked);
void record(State& state, event::PrimaryReleasing& releasing);
void record(State& state, event::PrimaryReleased& released);
void record(State& state, const event::ContextDestroyed& destroyed);
void record(State& state, const event::PeerAccessChanged& changed);
void record(State& state, const event::CaptureBegun& begun);
void record(State& state, event::CaptureEnding& ending);
void record(State& state, const event::Allocated& allocated);
void record(State& state, const event::Freed& freed);
void record(State& state, const event::Exported& exported);
void record(State& state, const event::Imported& imported);
void record(State& state, const event::ImportClosed& closed);
void record(State& state, event::Pausing& pausing);
void record(State& state, event::WorkEnding& ending);
[[gnu::cold]] void record_loss_to_graph(State& state, Tensor tensor);

// In record_streams.cpp.
void record(State& state, const event::StreamCreated& created);
void record(State& state, const event::StreamEnding& ending);
void record(State& state, const event::StreamAwaited& awaited);
void record(State& state, const event::ContextAwaited& awaited);
void record(State& state, const event::EventRecorded& recorded);
void record(State& state, const event::EventAwaited& awaited);
void record(State& state, const event::EventEnding& ending);
void record(State& state, const event::StreamWaits& waits);
void record(State& state, const event::StreamSignals& signals);
void record(State& state, const event::ObjectUsed& used);
void record(State& state, const event::ContextFlagged& flagged);
void record(State& state, event::Transferred& transfer);

// In record_kernels.cpp.
void record(State& state, const event::CodeCompiled& compiled);
void record(State& state, const event::PtxLinking& linking);
void record(State& state, const event::LinkEnding& ending);
void record(State& state, event::ImageLoaded& loaded);
void record(State& state, event::LoadFailed& failed);
void record(State& state, const event::ImageUnloading& unloading);
void record(State& state, const event::KernelFetched& fetched);
void record(State& state, const event::LibraryModuleFetched& fetched);
void record(State& state, const event::KernelFunctionFetched& fetched);
void record(State& state, const event::KernelsEnumerated& enumerated);
void record(State& state, const event::StubResolved& resolved);
void record(State& state, event::AttributeSetting& setting);
void record(State& state, const event::AttributeSet& set);

// In record_launches.cpp.
void record(State& state, const event::Launching& launching);
void record(State& state, const event::NodeGiving& giving);
void record(State& state, event::Replaying& replaying);
void record(State& state, event::LaunchAccepted& accepted);
void record(State& state, event::LaunchNew& launched);
void record(State& state, event::NodeAccepted& accepted);
void record(State& state, event::LaunchRefused& refused);
void record(State& state, event::NodeRefused& refused);
void record(State& state, event::ReplayAccepted& accepted);
void record(State& state, const event::GraphBuilt& built);
void record(State& state, const event::ExecutableChanged& changed);
void record(State& state, const event::NodeEnabled& enabled);
void record(State& state, const event::ExecutableEnding& ending);

// Returns the thread's context, or null, having noted its GPU.
const void* record_current_context(State& state);

// These two come as often as launches do.
[[gnu::always_inline]] inline void record(State& state, const event::TensorAllocated& allocated) {
    state.memory.tensor_allocated(
        {allocated.base, allocated.size, state.clock.tick(), state.captures.any(), allocated.is_new});
}

[[gnu::always_inline]] inline void record(State& state, const event::TensorFreed& freed) {
    if (const auto tensor = state.memory.tensor_freed(freed.base); tensor.is_in_graph)
        record_loss_to_graph(state, tensor);
}

inline void record(State& state, const event::PoolReusing& reusing) { state.memory.pool_reuses(reusing.bytes); }

// All that the fast path records. `kernel` is null for a graph.
[[gnu::always_inline]] inline void record_launch(const State& state, LaunchLog& log, const LaunchCall& call,
                                                 const Kernel* kernel, Digest* digest = nullptr) {
    const auto argument_bytes = kernel ? copy_arguments(call, *kernel, log.room(), digest) : 0;
    const auto stream = state.key_of(call.stream);
    log.append(call.handle, kernel, stream, state.clock.now(), call.launch, argument_bytes);
    state.clock.note_launch(stream.is_legacy());
}

// The same for a kernel that is dry-run. Two launches with the same digest have the same dry run: a handle or an
// address that has come back for something else gives another.
[[gnu::always_inline]] inline Digest record_with_digest(const State& state, LaunchLog& log, const LaunchCall& call,
                                                        const Kernel& kernel) {
    auto digest = shape_digest(call.handle, call.launch, state.memory.digest());
    record_launch(state, log, call, &kernel, &digest);
    return digest;
}

}  // namespace launchcheck
