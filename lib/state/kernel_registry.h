#pragma once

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
#include "model/kernel.h"
#include "model/site.h"

namespace launchcheck {

// A module's or a library's image: a part of a file, or a copy.
struct StoredImage {
    std::string path;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::string copy;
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
    std::string symbol;
    std::shared_ptr<const StoredImage> image;

    std::mutex mutex;  // For the rest.
    std::map<int, OptInLog> opt_ins_by_device;
    std::map<ComputeCapability, std::optional<Kernel>> declarations;  // What was read from the image so far.
};

enum class HandleKind : std::uint8_t { function, kernel };

struct Registration {
    HandleKind kind = HandleKind::function;
    std::shared_ptr<KernelState> state;
};

// Ties each CUfunction and CUkernel to its name and image, from the calls that handed it out. An owner is a CUmodule or
// a CUlibrary. Every change that gives a handle a new meaning is told to `on_change`, under the registry's lock.
class KernelRegistry {
public:
    using Handle = const void*;

    explicit KernelRegistry(std::function<void(Handle)> on_change) : on_change_{std::move(on_change)} {}

    void loaded(Handle owner, std::shared_ptr<const StoredImage> image);
    void module_of_library(Handle module, Handle library);
    void unloaded(Handle owner);

    Registration handed_out(Handle handle, HandleKind kind, Handle owner, const std::string& symbol);
    void function_of_kernel(Handle function, Handle kernel);
    // The kernel's limits were changed, through any of its handles.
    void changed(Handle handle);

    // A context's functions die with it, and nothing says which those were.
    void context_ended();

    std::optional<Registration> find(Handle handle) const;
    // The handle last handed out for a symbol, if it is sure to be alive.
    Handle latest(const std::string& symbol) const;

private:
    struct Entry {
        std::shared_ptr<KernelState> state;
        std::vector<Handle> handles;
    };
    struct Loaded {
        std::shared_ptr<const StoredImage> image;
        Handle first_owner;
        std::vector<Handle> owners;
        std::unordered_map<std::string, Entry> kernels;
    };
    struct Binding {
        HandleKind kind = HandleKind::function;
        Entry* entry = nullptr;
    };

    Loaded& loaded_by(Handle owner);
    void drop(Handle owner);
    void bind(Handle handle, HandleKind kind, Entry& entry);

    std::function<void(Handle)> on_change_;
    mutable std::mutex mutex_;
    std::unordered_map<Handle, std::shared_ptr<Loaded>> by_owner_;
    std::unordered_map<Handle, Binding> by_handle_;
    std::unordered_map<std::string, Handle> by_symbol_;
};

}  // namespace launchcheck
