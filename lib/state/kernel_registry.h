#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "model/device.h"
#include "model/handle_facts.h"
#include "model/kernel.h"
#include "model/site.h"

namespace launchcheck {

// A module's or a library's image: a part of a file, or a copy.
struct StoredImage {
    std::string path;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::string copy;
    std::string library;  // The file that it came from, if that is known.
};

// A call that set a kernel's limit on dynamic shared memory, or tried to.
struct OptInCall {
    int requested = 0;
    std::optional<std::uint32_t> previous;
    int result = 0;
    std::thread::id thread;
    Trace trace;  // Only for a call that failed or lowered the limit.
};

// The last call of each kind.
struct OptInLog {
    std::optional<OptInCall> raised;
    std::optional<OptInCall> lowered;
    std::optional<OptInCall> failed;
};

// One kernel of one loaded image, whichever of its handles it goes by.
struct KernelState {
    explicit KernelState(std::string its_symbol, std::shared_ptr<const StoredImage> its_image = {})
        : symbol{std::move(its_symbol)}, image{std::move(its_image)} {}

    std::string symbol;
    std::shared_ptr<const StoredImage> image;
    std::atomic<const Trace*> first_launch = nullptr;

    std::mutex mutex;  // For the rest.
    std::map<int, OptInLog> opt_ins_by_device;
    std::map<ComputeCapability, std::optional<Kernel>> declarations;  // What was read from the image so far.
    std::map<ComputeCapability, std::optional<CodeTraits>> traits;
};

enum class HandleKind : std::uint8_t { function, kernel };

struct Registration {
    HandleKind kind = HandleKind::function;
    std::shared_ptr<KernelState> state;
    const void* context = nullptr;  // A function's, where it is known.
    const Trace* loaded_at = nullptr;
};

struct Unloaded {
    Registration registration;
    Gone gone;
};

// Where a module or a library was loaded. A library belongs to no context.
struct LoadSite {
    const void* context = nullptr;
    const Trace* trace = nullptr;
};

// Ties each CUfunction and CUkernel to its name and image, from the calls that handed it out. An owner is a CUmodule or
// a CUlibrary. Every change that gives a handle a new meaning is told to `on_change`, under the registry's lock.
class KernelRegistry {
public:
    using Handle = const void*;

    explicit KernelRegistry(std::function<void(Handle)> on_change) : on_change_{std::move(on_change)} {}

    void loaded(Handle owner, std::shared_ptr<const StoredImage> image, LoadSite site = {});
    void module_of_library(Handle module, Handle library, Handle context = nullptr);
    void unloaded(Handle owner, const Trace* trace = nullptr);

    Registration handed_out(Handle handle, HandleKind kind, Handle owner, const std::string& symbol);
    void function_of_kernel(Handle function, Handle kernel, Handle context = nullptr);

    // For a handle that only the driver told us of. If its owner is new to us, we would not see that unloaded, so the
    // handle is forgotten whenever anything is.
    Registration found_out(Handle handle, HandleKind kind, Handle owner, const std::string& symbol);

    // The driver has handed it out again, and we do not know as what.
    void reissued(Handle handle);
    // The kernel's limits were changed, through any of its handles.
    void changed(Handle handle);

    void context_ended(Handle context, const Trace* trace = nullptr);

    std::optional<Registration> find(Handle handle) const;
    // What a handle was, if it has been unloaded and not handed out again.
    std::optional<Unloaded> find_unloaded(Handle handle) const;

    // A kernel's or an owner's.
    std::shared_ptr<const StoredImage> image_of(Handle handle) const;

    // The handle last handed out for a symbol, if it is sure to be alive.
    Handle latest(const std::string& symbol) const;

private:
    struct Entry {
        std::shared_ptr<KernelState> state;
        std::vector<Handle> handles;
    };
    struct Loaded {
        std::shared_ptr<const StoredImage> image;
        const Trace* trace = nullptr;
        Handle first_owner;
        std::vector<Handle> owners;
        std::unordered_map<std::string, Entry> kernels;
    };
    struct Binding {
        HandleKind kind = HandleKind::function;
        Entry* entry = nullptr;
        Handle context = nullptr;
        const Trace* loaded_at = nullptr;

        Registration registration() const { return {kind, entry->state, context, loaded_at}; }
    };

    Loaded& loaded_by(Handle owner);
    void drop(Handle owner, std::optional<Gone> gone = {});
    void drop_unseen_owners();
    void bind(Handle handle, const Binding& binding);
    void unbind(Handle handle, std::optional<Gone> gone);

    std::function<void(Handle)> on_change_;
    mutable std::mutex mutex_;
    std::unordered_map<Handle, std::shared_ptr<Loaded>> by_owner_;
    std::unordered_map<Handle, Binding> by_handle_;
    std::unordered_map<std::string, Handle> by_symbol_;
    std::unordered_map<Handle, Handle> contexts_by_module_;
    std::unordered_map<Handle, Unloaded> unloaded_;
    std::vector<Handle> unseen_owners_;
};

}  // namespace launchcheck
