#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "model/call_facts.h"

namespace launchcheck {

// Each context's GPU, what other GPUs it may reach, and how it ended.
class Contexts {
public:
    using Handle = const void*;

    void seen(Handle context, int device);
    void retained_as_primary(Handle context, int device);
    // True if nothing else retains it, so that it ends.
    bool released_as_primary(int device);
    void ended(Handle context, const Trace* trace);
    void peer_access_changed(Handle context, Handle peer, bool enabled);

    // The one context that has been seen so far, or null. Takes no lock.
    Handle only() const { return only_.load(std::memory_order_relaxed); }

    // Nothing for null.
    std::optional<ContextFacts> facts(Handle context) const;
    Handle primary(int device) const;

    // The last time. The driver may have handed it out again since.
    std::optional<Gone> gone(Handle context) const;

    // The GPU of `owner`, if that is another one than that of `context`, which has no access to it.
    std::optional<int> out_of_reach(Handle owner, Handle context) const;

private:
    std::atomic<Handle> only_ = nullptr;
    mutable std::mutex mutex_;  // Guards the rest.
    std::map<Handle, int> devices_;
    std::map<int, Handle> primaries_;
    std::map<int, int> retains_;
    std::map<Handle, Gone> gone_;
    std::set<std::pair<Handle, Handle>> peers_;
};

}  // namespace launchcheck
