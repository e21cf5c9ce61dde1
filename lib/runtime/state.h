#pragma once

#include <pthread.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "callsite/site_finder.h"
#include "callsite/tracer.h"
#include "driver/driver.h"
#include "driver/launch_call.h"
#include "model/device.h"
#include "runtime/contexts.h"
#include "runtime/kernels/images.h"
#include "runtime/kernels/registry.h"
#include "runtime/launch_log.h"
#include "runtime/memory/accesses.h"
#include "runtime/memory/memory_map.h"
#include "runtime/streams/graphs.h"
#include "runtime/streams/vector_clock.h"

namespace launchcheck {

// Whether the host is waiting for the GPU. It takes no lock, and knows nothing of the fast path.
class alignas(64) Activity {
public:
    struct Reading {
        int calls_open = 0;
        std::uint64_t returns = 0;
        std::uint64_t polls = 0;  // Answers of "not ready".
    };

    void call_begins() { ++calls_open_; }

    // True if this ends a stall.
    bool call_ends(bool is_not_ready) {
        ++(is_not_ready ? polls_ : returns_);
        --calls_open_;
        return !is_not_ready && is_stalled_;
    }

    Reading reading() const { return {calls_open_, returns_, polls_}; }
    bool is_stalled() const { return is_stalled_; }
    void set_stalled(bool is_stalled) { is_stalled_ = is_stalled; }

private:
    std::atomic<int> calls_open_ = 0;
    std::atomic<std::uint64_t> returns_ = 0;
    std::atomic<std::uint64_t> polls_ = 0;
    std::atomic<bool> is_stalled_ = false;
};

// The process's driver and GPUs. Each is looked for when it is first needed.
class Gpus {
public:
    // Throws if the process has none.
    std::shared_ptr<const Driver> driver() const;
    void libraries_unloaded();

    // Takes no lock. Null until `driver` has been called.
    auto* context_getter() const { return context_getter_.load(std::memory_order_relaxed); }

    // Null if the driver will not describe it.
    const Device* current_device() const;
    const Device* device_at(int index) const;

private:
    void find_driver() const;

    mutable std::atomic<decltype(cuCtxGetCurrent)*> context_getter_ = nullptr;
    mutable std::mutex mutex_;
    mutable std::shared_ptr<const Driver> driver_;
    mutable std::map<int, Device> devices_;
};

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
    Gpus gpus;
    Contexts contexts;
    Streams streams;
    StreamOrder order{clock};
    AccessLog transfers;  // Copies and sets.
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
        if (auto* const ask = context ? nullptr : gpus.context_getter()) ask(&context);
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
