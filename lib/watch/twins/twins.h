#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "watch/twins/loaded_twin.h"

namespace launchcheck {

// A kernel in one context, and its twin once it has one.
struct TwinEntry {
    TwinEntry(const void* its_handle, LoadedTwin::Original its_original)
        : handle{its_handle}, original{std::move(its_original)} {}

    const void* const handle;  // One that the program has for the kernel.
    const LoadedTwin::Original original;

    std::mutex mutex;
    std::shared_ptr<LoadedTwin> twin;
    std::string obstacle;  // Why it will never have one.
    std::uint64_t tries = 0;
    std::atomic<bool> has_run = false;
    std::atomic<bool> has_gap = false;  // The coverage has one for it.
    // The bounds for graphs' nodes, by their shape and arguments. A capture frees its tensors before the graph is
    // built.
    std::unordered_map<std::string, LoadedTwin::Launching> nodes;
};

// A process's twins. Each is built when it is first needed.
class Twins {
public:
    explicit Twins(const Step& step) : step_{step} {}

    // Null unless the call's kernel is the user's own and has PTX. It may take the GIL, so the caller holds no lock.
    std::shared_ptr<TwinEntry> entry_for(const LaunchCall& call, const KnownKernel& known);
    // The same for a kernel that has had such a call.
    std::shared_ptr<TwinEntry> known_entry(const LaunchCall& call);

    // Null if it can have none, or not yet.
    std::shared_ptr<LoadedTwin> twin_of(TwinEntry& entry, const LaunchFacts& facts);

    // Has the twins report that have written a record.
    void report();

    void drop_unloaded();
    void context_ended(const void* context);

private:
    bool comes_to_rest(CUcontext context);
    CUdeviceptr flag_in(CUcontext context);
    template <class Fits>
    std::vector<std::shared_ptr<LoadedTwin>> take_out(const Fits& fits);

    const Step& step_;
    std::atomic<bool> has_waited_in_vain_ = false;
    std::mutex mutex_;
    std::unordered_map<CUfunction, std::shared_ptr<TwinEntry>> entries_;
    std::vector<std::pair<CUfunction, std::shared_ptr<LoadedTwin>>> loaded_;  // In the order of their first launches.
    std::map<CUcontext, MappedMemory> flags_;
};

}  // namespace launchcheck
