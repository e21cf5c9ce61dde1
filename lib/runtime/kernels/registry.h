#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/call_facts.h"
#include "runtime/handle_table.h"
#include "runtime/kernels/kernel_record.h"

namespace launchcheck {

enum class HandleKind : std::uint8_t { function, kernel };

struct Registration {
    HandleKind kind = HandleKind::function;
    std::shared_ptr<LoadedKernel> kernel;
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
// a CUlibrary.
class KernelRegistry {
public:
    using Handle = const void*;

    // Takes no lock. Null after any change that gives the handle a new meaning.
    const KnownKernel* known(Handle handle) const { return known_.find(handle); }

    // Returns the facts' lasting copy. They become the handle's too, unless another thread has given that a new
    // meaning.
    const KnownKernel* publish(Handle handle, KernelRecord& record, KnownKernel facts);
    // Adds the policy to the handle's facts, unless those are no longer `facts`.
    void set_policy(Handle handle, KernelRecord& record, const KnownKernel& facts, LaunchPolicy policy);
    // Changes whenever a handle loses its meaning. Takes no lock.
    std::uint64_t generation() const { return generation_.load(std::memory_order_relaxed); }

    void loaded(Handle owner, std::shared_ptr<const Image> image, LoadSite site = {});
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

    void stub_resolved(Handle stub, Handle handle);
    void context_ended(Handle context, const Trace* trace = nullptr);

    bool are_one(Handle one, Handle other) const;
    std::optional<Registration> find(Handle handle) const;
    std::shared_ptr<KernelRecord> record_of(Handle handle, const Device& device) const;
    std::optional<std::string> symbol_of_stub(Handle stub) const;
    // What a handle was, if it has been unloaded and not handed out again.
    std::optional<Unloaded> find_unloaded(Handle handle) const;

    // A kernel's or an owner's.
    std::shared_ptr<const Image> image_of(Handle handle) const;

    // The handle last handed out for a symbol, if it is sure to be alive.
    Handle latest(const std::string& symbol) const;

private:
    struct Entry {
        std::shared_ptr<LoadedKernel> kernel;
        std::vector<Handle> handles;
    };
    struct Loaded {
        std::shared_ptr<const Image> image;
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

        Registration registration() const { return {kind, entry->kernel, context, loaded_at}; }
    };

    Loaded& loaded_by(Handle owner);
    void drop(Handle owner, std::optional<Gone> gone = {});
    void drop_unseen_owners();
    bool stands_for(Handle handle, const KernelRecord& record) const;
    void bind(Handle handle, const Binding& binding);
    void unbind(Handle handle, std::optional<Gone> gone);

    HandleTable<KnownKernel> known_;
    std::atomic<std::uint64_t> generation_ = 0;
    mutable std::mutex mutex_;  // Guards the rest.
    std::set<KnownKernel> facts_;
    std::unordered_map<Handle, std::shared_ptr<Loaded>> by_owner_;
    std::unordered_map<Handle, Binding> by_handle_;
    std::unordered_map<std::string, Handle> by_symbol_;
    std::unordered_map<Handle, Handle> contexts_by_module_;
    std::unordered_map<Handle, Unloaded> unloaded_;
    std::unordered_map<Handle, std::string> symbols_by_stub_;
    std::vector<Handle> unseen_owners_;
};

}  // namespace launchcheck
