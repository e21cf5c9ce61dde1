#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "driver/mapped_memory.h"
#include "driver/stand_in.h"
#include "twin/bounds.h"
#include "twin/records.h"
#include "twin/twin.h"
#include "watch/checks/subjects.h"

namespace launchcheck {

// A kernel's twin in one context. It unloads its module when it ends.
class LoadedTwin : public std::enable_shared_from_this<LoadedTwin> {
public:
    struct Original {
        CUfunction function = nullptr;
        CUcontext context = nullptr;
        std::shared_ptr<KernelRecord> record;
        const KernelSubject& subject;
        std::vector<GivenArray> arrays;  // Of one launch from Python, for their names.
    };

    // Loading waits for the kernels that run in the context. `flag` is set with each record. Throws InputError, whose
    // text says why the kernel can have no twin.
    LoadedTwin(const Step& step, Original original, const LaunchFacts& first, CUdeviceptr flag);
    LoadedTwin(const LoadedTwin&) = delete;
    LoadedTwin& operator=(const LoadedTwin&) = delete;
    ~LoadedTwin();

    CUcontext context() const { return original_.context; }
    void context_ended() { is_context_gone_ = true; }

    KernelCoverage coverage() const;

    // The bounds as they are now, and the call that this thread is in.
    struct Launching {
        ptx::Table table;
        const Trace* trace = nullptr;
    };
    Launching prepare(std::span<void* const> arguments) const;
    void widen(Launching& launching, const Launching& other) const {
        ptx::widen(twin_.plan, launching.table, other.table);
    }

    // The buffers that the arguments point into.
    std::vector<Extent> buffers_of(std::span<void* const> arguments) const;

    // `known` changes when the program sets the kernel's limits.
    StandIn stand_in(Launching launching, std::vector<void*> arguments, const KnownKernel* known);

    // Takes what the dry run of that launch has found.
    void heed(const StandIn& launched, const TwinHints& hints);

    // The part of that which holds for all of the kernel's launches.
    void allow_unused_reads(const TwinHints& hints);

    // Reports what the GPU has written since the last call.
    void report();

private:
    // Throws InputError.
    void find_variables();
    void load();
    std::vector<std::uint64_t> values_of(std::span<void* const> arguments) const;

    const Step& step_;
    const std::shared_ptr<const Driver> driver_ = step_.state.machine.driver();
    const Original original_;
    const CUdeviceptr flag_;
    ptx::Twin twin_;
    std::vector<std::uint64_t> addresses_;  // By origin, of those that are variables.
    CUmodule module_ = nullptr;
    CUfunction function_ = nullptr;
    MappedMemory records_;
    std::atomic<const KnownKernel*> settings_of_ = nullptr;
    std::atomic<std::uint64_t> serial_ = 0;
    std::atomic<bool> is_context_gone_ = false;

    std::mutex mutex_;
    ptx::RecordReader reader_;
    std::map<std::uint64_t, std::string> overrun_fixes_;  // By a launch's serial.
    std::vector<std::optional<Frame>> unused_reads_;
};

}  // namespace launchcheck
