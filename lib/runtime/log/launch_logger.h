// Logs the launches, nodes and replays that need more than the fast path, and lets their kernels take that path.
#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "runtime/check.h"

namespace launchcheck {

class LaunchLogger : public Check {
public:
    explicit LaunchLogger(const Check& check) : Check{check} {}

    void on(event::KernelAccepted& accepted);
    void on(const event::LaunchSampled& sampled) const;
    void on(const event::ReplayAccepted& accepted) const;

private:
    // Null if the kernel's framework has nothing to tell. `first` gets what Python says of a kernel's first launch.
    CallSampler* sampler_for(KernelRecord& record, const KernelIdentity& identity, std::optional<PythonLaunch>& first);
    void append(ThreadLog& thread, const LaunchCall& call, const KnownKernel* known, const Trace* trace,
                LaunchDetails details) const;

    std::mutex mutex_;                  // Guards the next.
    std::deque<CallSampler> samplers_;  // Never freed: the fast path's entries point to them.
};

}  // namespace launchcheck
