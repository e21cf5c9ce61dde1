// One call with patched kernels: where their tables and results lie, and what those results say.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "instrument/patch/judgement.h"
#include "runtime/check.h"

namespace launchcheck {

// What a patched launch has done at the ends of its buffers. The log's reader meets the launch before the GPU has told
// that.
struct PatchedFootprint {
    std::shared_ptr<KernelRecord> record;
    std::shared_ptr<const PatchTarget> target;

    std::atomic<bool> is_known = false;  // The rest is written before this is set.
    Extent code;
    bool may_signal = false;
    std::vector<patch::EndAccess> accesses;

    Witness witness_of(const patch::EndAccess& access) const;
};

// A launch, or a replay with its nodes, from before the driver's call until its results have been read.
struct PatchedCall {
    struct Kernel {
        const void* node = nullptr;
        std::shared_ptr<KernelRecord> record;
        const KnownKernel* known = nullptr;  // Only for a launch.
        Launch launch;
        const Trace* trace = nullptr;
        std::shared_ptr<const PatchTarget> target;
        std::size_t results = 0;  // Where these two lie in the room.
        std::size_t table = 0;
        bool has_table = false;  // The API has asked for it.
        Extent code;             // It moves when its module is patched again.
    };

    std::shared_ptr<const Room> room;  // Null if the call failed before it got one.
    CUcontext context = nullptr;
    bool is_instrumented = false;  // Then only an access that faults is ours to report.
    Moment moment = 0;
    std::vector<Kernel> kernels;
    std::shared_ptr<PatchedFootprint> footprint;  // Only for a launch.
    std::string failure;                          // Why none of them can be patched.
};

// `attempt.patched` gets a room of the size that it asks for. Throws InputError.
Patcher::DataFor upload_tables(event::Attempt& attempt,
                               const std::function<std::unique_ptr<RoomInUse>(std::size_t)>& room_of);

// For calls that have ended, or for any once a kernel has faulted by a bad access.
void report_patched(const Check& check, const std::vector<std::shared_ptr<const PatchedCall>>& calls,
                    bool is_after_bad_access);

}  // namespace launchcheck
