#pragma once

#include <pthread.h>

#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "driver/launch_call.h"
#include "model/facts.h"
#include "state/contexts.h"
#include "state/executables.h"
#include "state/kernel_registry.h"
#include "state/known_kernels.h"
#include "watch/image_store.h"

namespace launchcheck {

// The facts on one launch, fresh from the driver. `kernel` may hold no more than a name.
struct FreshFacts {
    Launch launch;
    Kernel kernel;
    const Device* device = nullptr;
    LiveAnswers live;
    History history;
    std::shared_ptr<KernelState> state;
    std::optional<Passing> passing;

    LaunchFacts view() const { return {launch, kernel, *device, live, &history, passing}; }
};

// What a process has: its driver, GPUs, contexts, streams, memory, kernels and graphs.
class Inventory {
public:
    enum class Depth : std::uint8_t {
        attributes,   // What the driver tells of the kernel.
        everything,   // Its image, and the driver's answers on this launch, too.
        free_memory,  // And the room for local memory.
    };

    // With `reads_code`, each kernel's instructions are read at its first launch.
    explicit Inventory(bool reads_code) : reads_code_{reads_code} {}

    KernelRegistry& registry() { return registry_; }
    ImageStore& images() { return images_; }
    Clock& clock() { return clock_; }
    const Clock& clock() const { return clock_; }
    Contexts& contexts() { return contexts_; }
    Streams& streams() { return streams_; }
    const Streams& streams() const { return streams_; }
    Allocations& allocations() { return allocations_; }
    Executables& executables() { return executables_; }
    const KnownKernel* known(const void* handle) const { return known_.find(handle); }

    // Lets its good launches take the quick path.
    void settle(const void* handle);

    // Throws if the process has none.
    std::shared_ptr<const Driver> driver();
    void libraries_unloaded();

    // Takes no lock. It needs a call to `driver` to have come first.
    [[gnu::always_inline]] StreamKey key_of(CUstream stream) const {
        if (is_created_stream(stream)) return {nullptr, stream};
        auto* context = static_cast<CUcontext>(const_cast<void*>(contexts_.only()));
        if (auto* const ask = context ? nullptr : ask_current_context_.load(std::memory_order_relaxed)) ask(&context);
        return {context, stream == CU_STREAM_PER_THREAD ? std::bit_cast<const void*>(pthread_self()) : nullptr};
    }

    // Returns it, or null, having learnt its GPU.
    const void* note_current_context();
    void context_ended(const void* context, const Trace* trace);

    // Null if the driver will not describe it.
    const Device* current_device();
    const Device* device_at(int index);

    // Asks the driver about a handle that no hook saw handed out, so the handle must be one that it accepts.
    std::optional<Registration> identify(const void* handle);

    // Nothing if the driver will not tell the GPU. The call's handle is null, or one that the driver accepts.
    std::optional<FreshFacts> gather(const LaunchCall& call, Depth depth);

private:
    void find_driver();

    const bool reads_code_;
    Clock clock_;
    std::atomic<decltype(cuCtxGetCurrent)*> ask_current_context_ = nullptr;
    Contexts contexts_;
    Streams streams_;
    Allocations allocations_;
    Executables executables_{allocations_};
    ImageStore images_;
    KnownKernels known_;
    KernelRegistry registry_{[this](const void* handle) { known_.forget(handle); }};

    std::mutex mutex_;
    std::shared_ptr<const Driver> driver_;
    std::map<int, Device> devices_;
};

template <class Handle>
Handle as_handle(const void* handle) {
    return static_cast<Handle>(const_cast<void*>(handle));
}

}  // namespace launchcheck
