#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "driver/launch_call.h"
#include "model/facts.h"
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

    LaunchFacts view() const { return {launch, kernel, *device, live, &history}; }
};

// What a process has: its driver, its GPUs and its kernels.
class Inventory {
public:
    enum class Depth : std::uint8_t {
        attributes,  // What the driver tells of the kernel.
        everything,  // Its image, and the driver's answers on this launch, too.
    };

    KernelRegistry& registry() { return registry_; }
    ImageStore& images() { return images_; }
    const KnownKernel* known(const void* handle) const { return known_.find(handle); }

    // Throws if the process has none.
    std::shared_ptr<const Driver> driver();
    void libraries_unloaded();

    // Asks the driver about a handle that no hook saw handed out, so the handle must be one that it accepts.
    std::optional<Registration> identify(const void* handle);

    // Nothing if the driver will not tell the GPU. The call's handle is null, or one that the driver accepts.
    std::optional<FreshFacts> gather(const LaunchCall& call, Depth depth);

private:
    const Device* device(const Driver& driver);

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
