#pragma once

#include <pthread.h>

#include <atomic>
#include <bit>
#include <optional>

#include "callsite/site_finder.h"
#include "callsite/tracer.h"
#include "driver/launch_call.h"
#include "state/activity.h"
#include "state/captures.h"
#include "state/compilations.h"
#include "state/contexts.h"
#include "state/executables.h"
#include "state/images.h"
#include "state/kernel_registry.h"
#include "state/launch_log.h"
#include "state/machine.h"
#include "state/memory_map.h"
#include "state/stream_order.h"
#include "state/touches.h"

namespace launchcheck {

// What a process has. Only the functions of recording.h change it, and all else reads it through a const reference.
// What is mutable here remembers answers: the driver's on a handle, and the unwinder's on a stack.
struct State {
    // Where CUDA was initialised before this process was forked, if it was.
    const Trace* const parents_start = nullptr;
    // Under --faults mark.
    const bool is_marking = false;

    std::atomic<const Trace*> start = parents_start;  // Where CUDA was initialised.
    std::atomic<bool> has_unseen_work = false;        // Some has gone past the hooks.
    std::atomic<bool> has_runtime = false;
    std::atomic<bool> has_synchronous_context = false;  // One was given CU_CTX_SYNC_MEMOPS.
    Clock clock;
    mutable Activity activity;
    Machine machine;
    Contexts contexts;
    Streams streams;
    StreamOrder order{clock};
    Touches transfers;  // Copies and sets.
    Captures captures;
    MemoryMap memory;
    Images images;
    Compilations compilations;
    mutable KernelRegistry kernels;
    Executables executables{memory};
    LaunchLogs logs;
    mutable Tracer tracer;
    mutable SiteFinder sites;

    // These two take no lock.

    [[gnu::always_inline]] bool is_destroyed(CUstream stream) const {
        return is_created_stream(stream) && streams.gone(stream);
    }

    [[gnu::always_inline]] StreamKey key_of(CUstream stream) const {
        if (is_created_stream(stream)) return {nullptr, stream};
        auto* context = as_handle<CUcontext>(contexts.only());
        if (auto* const ask = context ? nullptr : machine.context_getter()) ask(&context);
        return {context, stream == CU_STREAM_PER_THREAD ? std::bit_cast<const void*>(pthread_self()) : nullptr};
    }

    // Whether work that is given to it goes into a graph.
    bool is_captured(CUstream stream) const;

    // The thread's, with its GPU.
    std::optional<ContextFacts> current_context() const;

    // The bounds for a pointer: its tensor, or else its allocation.
    std::optional<Extent> buffer_at(std::uint64_t address) const;

    // The same, with the pieces that were mapped or registered right beside it, since a program may use all as one
    // array.
    std::optional<Extent> array_at(std::uint64_t address) const;

    // That of the kernel which a runtime knows by this host function or handle. Empty if it is not known.
    std::string symbol_of_stub(const void* stub) const;
};

}  // namespace launchcheck
