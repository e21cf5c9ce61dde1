// What a hook makes of a call. An event goes to the state, and then to the checks that watch/routes.cpp names for it.
// The state fills in the members that are marked "Added". A name that ends in "ing" is for before the call.

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "driver/queries.h"
#include "driver/stand_in.h"
#include "dryrun/snapshot.h"
#include "errors/errors.h"
#include "model/call_facts.h"
#include "runtime/kernels/kernel_facts.h"

namespace launchcheck::event {

// The process

struct DriverStarting {};
struct DriverStarted {
    bool by_runtime = false;
};
struct LibrariesUnloaded {};

// Something goes past the hooks.
struct Unwatched {
    std::string why;
    bool may_hide_work = true;
};

// No launch is about to come: a test has ended. The state waits up to a second for work that still runs, since a fault
// can take a third of that to surface.
struct Pausing {
    const void* context = nullptr;   // Null for all.
    std::optional<CudaError> fault;  // Added, as is the next.
    bool is_still_running = false;
};

// The context or the process is about to end, and the driver still answers.
struct WorkEnding : Pausing {};

// The driver has printed this line for a failed assert.
struct AssertPrinted {
    std::string_view line;
};

// From a thread of our own, a few times a second once a kernel has been launched.
struct TimePassed {
    Moment moment = 0;  // Added.
};

// A call has returned, for which the host had long waited.
struct StallEnded {};

// The host has touched this address, and is about to die of it.
struct HostFaulted {
    std::uint64_t address = 0;
};

// Calls other than launches

struct Call {
    struct Operand {
        std::string_view role;  // Empty if there is none.
        std::uint64_t address = 0;
        bool on_device = false;
    };

    std::string_view name;
    CUstream stream = nullptr;
    bool is_noted = false;  // Whether its failure is worth a note, and not an ordinary answer.
    std::optional<std::uint64_t> bytes;
    std::array<Operand, 2> operands;
};

// Only while a capture is open.
struct CallSucceeded {
    std::string_view name;
};

// What any call that fails has, a launch too.
struct Failure {
    std::string_view name;
    CudaError error;
};

struct CallFailed : Failure {
    Call call;
};

struct StartFailed : Failure {
    std::optional<int> runtime_version;  // If that is why.
};

struct TensorMapRefused : Failure {
    const TensorMapCall& call;
};

struct StackLimitRefused {
    std::uint64_t bytes = 0;
    CudaError error;
};

// What a thread has done that bears on the last error that a shared runtime keeps for it.
struct LastError {
    const void* launched_since = nullptr;  // The stub of the last launch, if that succeeded.
    int code = 0;
    PastCall source;
};

struct ErrorLeft : Failure {
    LastError& of_thread;
};

struct LastErrorRead {
    LastError last;
    CudaError error;
};

// Contexts

// It becomes the current one.
struct ContextCreated {};

struct PrimaryRetained {
    const void* context = nullptr;
    int device = 0;
};

// Before and after a green context ends. Each one keeps its device's primary context alive.
struct PrimariesAsked {
    std::vector<const void*> active;  // Added.
};

struct PrimaryReleasing {
    int device = 0;
    bool resets = false;
    const void* ending = nullptr;  // Added: the context, if this may be its end.
};

struct PrimaryReleased : PrimaryReleasing {};

struct ContextDestroyed {
    const void* context = nullptr;
};

struct ContextFlagged {
    unsigned flags = 0;
};

struct PeerAccessChanged {
    const void* peer = nullptr;
    bool enabled = false;
};

// Streams, events and captures. `began` is the moment before the call.

struct StreamCreated {
    CUstream stream = nullptr;
    bool is_green = false;  // Then it is not of the current context.
    bool is_blocking = true;
};

// It may have been destroyed. A frequent call makes this event only if it was.
struct UsingStream {
    CUstream stream = nullptr;
};

struct StreamEnding {
    CUstream stream = nullptr;
};

struct StreamAwaited {
    CUstream stream = nullptr;
    Moment began = 0;
};

struct ContextAwaited {
    const void* context = nullptr;  // Null for the current one.
    Moment began = 0;
};

struct EventRecorded {
    CUevent event = nullptr;
    CUstream stream = nullptr;
    Moment began = 0;
};

struct EventAwaited {
    CUevent event = nullptr;
    Moment began = 0;
};

// Or it is recorded in a way that we do not follow.
struct EventEnding {
    CUevent event = nullptr;
};

struct StreamWaits {
    CUevent event = nullptr;
    std::optional<CUstream> stream;  // Nothing for all of a context's.
};

// The host or another process may learn that the stream has come this far.
struct StreamSignals {
    CUstream stream = nullptr;
    bool may_wait = false;  // And it may hold the stream up.
};

// A stream has uploaded an executable graph, or has mapped or unmapped graphics resources. CUDA orders that with the
// object's other uses.
struct ObjectUsed {
    const void* object = nullptr;  // Null for the graphics interface as a whole.
    CUstream stream = nullptr;
};

// A copy or a set has been given to a stream.
struct Transferred {
    std::string_view name;
    CUstream stream = nullptr;
    bool is_synchronous = false;
    std::optional<Extent> to;            // Nothing, if it may write anywhere.
    std::optional<std::uint64_t> from;   // For a copy.
    std::uint64_t value = 0;             // For a set.
    std::vector<MemoryAccess> accesses;  // Added, as are the next two.
    bool may_tell_host = false;
    bool is_calm = false;  // No other stream has been in use for long.
};

struct CaptureBegun {
    std::string_view name;
    CUstream stream = nullptr;
    bool into_own_graph = true;
};

struct CaptureEnding {
    CUstream stream = nullptr;
    std::optional<Capture> capture;  // Added.
};

struct CaptureEndFailed : CallFailed {
    std::optional<Capture> capture;
};

// Memory

struct Allocated {
    std::uint64_t base = 0;
    std::uint64_t size = 0;
    Allocation::Kind kind = Allocation::Kind::device;
    CUstream stream = nullptr;  // For one in stream order.
};

struct Freed {
    std::string_view name;
    std::uint64_t base = 0;
    std::uint64_t size = 0;  // Of the range in which allocations begin.
    std::optional<CUstream> stream;
    Moment began = 0;
};

// Another process or a device such as a network card may write to it from now on.
struct Exported {
    std::uint64_t address = 0;
};

// The driver knows its size.
struct Imported {
    std::uint64_t address = 0;
};

// The memory stays while it has been opened more often than closed.
struct ImportClosed {
    Freed freed;
};

// These three come under the lock of a framework's pool, and have no route.

struct TensorAllocated {
    std::uint64_t base = 0;
    std::uint64_t size = 0;
    bool is_new = true;  // As in Tensor.
};

struct PoolReusing {
    Extent bytes;
};

struct TensorFreed {
    std::uint64_t base = 0;
};

// Images and kernels. An owner is a CUmodule or a CUlibrary.

// One of these is set.
struct ImageSource {
    const void* bytes = nullptr;
    const char* path = nullptr;
    const void* handle = nullptr;  // An owner's or a kernel's.
};

// NVRTC has compiled machine code by way of this PTX.
struct CodeCompiled {
    std::string_view cubin;
    std::string_view ptx;
};

// By the driver's linker.
struct PtxLinking {
    const void* link = nullptr;
    std::string_view ptx;
};

struct LinkEnding {
    const void* link = nullptr;
    std::string_view cubin;  // Empty unless it was completed.
};

struct ImageLoaded {
    const void* owner = nullptr;
    ImageSource source;
    bool is_module = false;
    std::shared_ptr<const Image> image;  // Added. It may be null.
};

// The code is there, but does not load for this GPU.
struct LoadFailed {
    ImageSource source;
    std::string_view symbol;  // Of the kernel that was asked for, if one was.
    CudaError error;
    bool is_wanted = false;  // False for a call that a runtime may be making only because it loads everything.
    bool is_within_launch = false;
    std::shared_ptr<const Image> image;  // Added. It may be null.
};

struct ImageUnloading {
    const void* owner = nullptr;
};

struct KernelFetched {
    const void* handle = nullptr;
    HandleKind kind = HandleKind::function;
    const void* owner = nullptr;
    const char* symbol = nullptr;
};

struct LibraryModuleFetched {
    CUmodule module = nullptr;
    CUlibrary library = nullptr;
};

struct KernelFunctionFetched {
    CUfunction function = nullptr;
    CUkernel kernel = nullptr;
};

struct KernelsEnumerated {
    std::span<const CUkernel> kernels;
};

// The runtime fetches a kernel at its first use, by a name that a stripped program holds nowhere else.
struct StubResolved {
    const void* stub = nullptr;
    const void* handle = nullptr;
};

// By cuFuncSetAttribute or cuKernelSetAttribute.
struct AttributeSetting {
    const void* handle = nullptr;
    CUfunction_attribute attribute{};
    int value = 0;
    std::optional<CUdevice> device;  // Given with a CUkernel.
    std::optional<int> previous;     // Added, for a handle that we can vouch for.
};

struct AttributeSet {
    AttributeSetting call;
    CUresult result = CUDA_SUCCESS;
};

// Launches and graphs. A good launch of a settled kernel makes no event, unless it is new.

// A launch, a node or a replay, from before it is passed on until after.
struct Attempt {
    std::string_view name;
    LaunchCall call;
    const KnownKernel* known = nullptr;  // Added, as are the next two.
    bool is_predicted_good = false;      // If it is, and the driver agrees, the rules have nothing to say.
    CaptureState capture;
    std::optional<Marker> marker;     // Under --faults mark.
    std::optional<StandIn> stand_in;  // Under --gpu-checks. It is taken away if the driver refuses it.
};

struct Launching {
    Attempt& attempt;
};

// A call gives a graph a kernel node, or changes one.
struct NodeGiving : Launching {};

struct Replaying {
    Attempt& attempt;
    std::vector<Executables::Dangling> dangling;  // Added.
};

// The driver took a launch or a node.
struct KernelAccepted {
    const Attempt& attempt;
    const KnownKernel* known =
        nullptr;  // Added, for the GPU on which it runs. Null if the driver would not describe it.
    std::unique_ptr<FreshFacts> fresh;               // Added, unless it was predicted to be good there.
    std::optional<SeenLaunches::Sighting> sighting;  // Added, for a launch that is new to its thread.
    std::optional<Position> at;                      // Added, unless it goes into a graph.
    GpuCheckHints for_gpu_checks;                    // From its dry run.

    // Null with no `known`, or if another thread has unloaded the kernel.
    std::shared_ptr<KernelRecord> record_in(const State& state) const {
        return known ? state.kernels.record_of(attempt.call.handle, *known->device) : nullptr;
    }
};

struct LaunchAccepted : KernelAccepted {
    LaunchLog& log;  // The thread's.
};

// It took the fast path, and comes with its sighting. The call has not returned yet.
struct LaunchNew : KernelAccepted {};

struct NodeAccepted : KernelAccepted {
    CUgraphNode node = nullptr;        // Null if it only got an attribute.
    CUgraphExec executable = nullptr;  // If only that graph's copy of the node is changed.
};

// The driver refused a launch or a node, or the runtime did by itself.
struct LaunchRefused : Failure {
    Attempt& attempt;
    const void* stub = nullptr;  // If the driver never saw it: the kernel's host function, or a handle of it.
    std::string symbol;          // Added.
};

struct NodeRefused : LaunchRefused {
    bool gave_parameters = true;  // And not an attribute.
};

struct ReplayAccepted {
    const Attempt& attempt;
    LaunchLog& log;
    bool is_changed = false;     // Added: the graph has not run since it was built or changed.
    std::optional<Position> at;  // Added, unless it goes into another graph.
};

struct ReplayRefused : CallFailed {
    const Attempt& attempt;
};

// It was instantiated or updated from the graph.
struct GraphBuilt {
    CUgraphExec executable = nullptr;
    CUgraph graph = nullptr;
};

struct GraphRefused : Failure {
    CUgraph graph = nullptr;
    bool is_update = false;
};

// In a way that we cannot follow.
struct ExecutableChanged {
    CUgraphExec executable = nullptr;
};

struct NodeEnabled {
    CUgraphExec executable = nullptr;
    CUgraphNode node = nullptr;
    bool enabled = false;
};

struct ExecutableEnding {
    CUgraphExec executable = nullptr;
};

}  // namespace launchcheck::event
