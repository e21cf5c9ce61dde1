// The calls that a check hears before they return. A hook makes an event of such a call, and sends it along its route
// in analyser.cpp. Any other call is logged, or only changes the state by one of its methods.
//
// The state fills in the members that are marked "Added". A name that ends in "ing" is for before the call.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "driver/launch_rooms.h"
#include "driver/queries.h"
#include "driver/stand_in.h"
#include "errors/errors.h"
#include "runtime/data/data_copy.h"
#include "runtime/kernels/kernel_facts.h"
#include "runtime/log/call_log.h"
#include "runtime/streams/graphs.h"

namespace launchcheck {
struct PatchedCall;
}

namespace launchcheck::event {

// The process

struct DriverStarting {};
struct DriverStarted {
    bool by_runtime = false;
};
// Something goes past the hooks.
struct Unwatched {
    std::string why;
    bool may_hide_work = true;
};

// No launch is about to come: a test or another region has ended. We wait up to a second for work that still runs,
// since a fault can take a third of that to surface.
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

struct LastErrorRead {
    LastError last;
    CudaError error;
};

struct ContextDestroyed {
    const void* context = nullptr;
};

// Streams and captures

// The stream may have been destroyed. A frequent call makes this event only if it was.
struct UsingStream {
    CUstream stream = nullptr;
};

struct StreamEnding {
    CUstream stream = nullptr;
};

// The host has waited for the GPU. A wait makes this event only once a kernel has been instrumented or patched.
struct HostWaited {};

struct CaptureEndFailed : CallFailed {
    std::optional<Capture> capture;
};

// Images and kernels. An owner is a CUmodule or a CUlibrary.

// Where an image comes from. One member is set.
struct ImageSource {
    const void* bytes = nullptr;
    const char* path = nullptr;
    const void* handle = nullptr;  // An owner's or a kernel's.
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

// Launches and graphs. A good launch on the fast path makes no event, unless its framework is to be
// asked about it.

// A launch, a node or a replay, from before it is passed on until after.
struct Attempt {
    std::string_view name;
    LaunchCall call;
    const Trace* trace = nullptr;
    const KnownKernel* known = nullptr;  // Added, as are the next two.
    bool is_predicted_good = false;      // If it is, and the driver agrees, the rules have nothing to say.
    CaptureState capture;
    bool is_paused = false;           // The launch gets no copy of its data and no GPU checks.
    std::optional<Marker> marker;     // Under --faults mark.
    std::optional<StandIn> stand_in;  // Under --gpu-checks. It is taken away if the driver refuses it.
    // Under --gpu-checks=all. A node has the first, and a launch or a replay that was chosen has the second.
    std::shared_ptr<const PatchTarget> patch_target;
    std::shared_ptr<PatchedCall> patched;
    std::unique_ptr<RoomInUse> buffer_table;  // For an instrumented kernel that looks pointers up.
    std::unique_ptr<RoomInUse> patch_tables;
    std::shared_ptr<const DataCopy> data;
};

struct Launching {
    Attempt& attempt;
    ThreadLog& thread;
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
    ThreadLog& thread;
    // Added: the kernel on the GPU where it runs. Null if the driver would not describe it.
    const KnownKernel* known = nullptr;
    std::shared_ptr<KernelRecord> record;            // Added. Also null if another thread has unloaded the kernel.
    std::unique_ptr<FreshFacts> fresh;               // Added, unless the launch was predicted to be good there.
    std::function<void(const GpuCheckHints&)> heed;  // The GPU checks add it for the log.
};

struct LaunchAccepted : KernelAccepted {};

// A launch on the fast path that its kernel's CallSampler has chosen. It is not logged yet.
struct LaunchSampled {
    const LaunchCall& call;
    const KnownKernel& known;
    const Trace* trace = nullptr;
    ThreadLog& thread;
};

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
    ThreadLog& thread;
    bool is_changed = false;       // Added: the graph has not run since it was built or changed.
    bool is_instrumented = false;  // The GPU checks add it.
};

struct ReplayRefused : CallFailed {
    const Attempt& attempt;
};

// An executable is about to be instantiated or updated.
struct GraphBuilding {};

// An executable was instantiated or updated from the graph.
struct GraphBuilt {
    CUgraphExec executable = nullptr;
    CUgraph graph = nullptr;
};

struct GraphRefused : Failure {
    CUgraph graph = nullptr;
    bool is_update = false;
};

// A check that explains this keeps the graph, and destroys it later.
struct GraphEnding {
    CUgraph graph = nullptr;
};

struct ExecutableEnding {
    CUgraphExec executable = nullptr;
};

}  // namespace launchcheck::event
