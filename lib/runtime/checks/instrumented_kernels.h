// Loads instrumented kernels, gives them their bounds, and reads what they report.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "driver/driver.h"
#include "driver/stand_in.h"
#include "instrument/bounds.h"
#include "instrument/instrument.h"
#include "instrument/records.h"
#include "runtime/idle_contexts.h"
#include "runtime/kernels/identity.h"

namespace launchcheck {

// A kernel's instrumented copy in one context. It unloads its module when it ends.
class LoadedInstrumented : public std::enable_shared_from_this<LoadedInstrumented> {
public:
    struct Original {
        CUfunction function = nullptr;
        CUcontext context = nullptr;
        std::shared_ptr<KernelRecord> record;
        const KernelIdentity& identity;
        std::vector<GivenArray> arrays;  // Of one launch from Python, for their names.
    };

    // Loading waits for the kernels that run in the context. `flag` is set with each record. Throws InputError, whose
    // text says why the kernel can have no instrumented copy.
    LoadedInstrumented(const Check& check, Original original, const LaunchFacts& first, CUdeviceptr flag);
    LoadedInstrumented(const LoadedInstrumented&) = delete;
    LoadedInstrumented& operator=(const LoadedInstrumented&) = delete;
    ~LoadedInstrumented();

    CUcontext context() const { return original_.context; }
    void context_ended() { is_context_gone_ = true; }

    KernelCoverage coverage() const;

    // The bounds as they are now, and the launch's call.
    struct Launching {
        ptx::Table table;
        const Trace* trace = nullptr;
    };
    Launching prepare(std::span<void* const> arguments, const Trace* trace) const;
    void widen(Launching& launching, const Launching& other) const {
        ptx::widen(instrumented_.plan, launching.table, other.table);
    }

    // Gives a launch the table of all buffers, if its kernel looks up pointers.
    std::unique_ptr<RoomInUse> upload_buffers(Launching& launching, const LaunchCall& call) const;

    // The buffers that the arguments point into.
    std::vector<Extent> buffers_of(std::span<void* const> arguments) const;

    // `known` changes when the program sets the kernel's limits.
    StandIn stand_in(Launching launching, std::vector<void*> arguments, const KnownKernel* known);

    // The function takes what the dry run of that launch has found.
    static std::function<void(const GpuCheckHints&)> heed_for(const StandIn& launched);

    // The part of that which holds for all of the kernel's launches.
    void allow_unused_reads(const GpuCheckHints& hints);

    // Reports what the GPU has written since the last call.
    void report();

private:
    // Throws InputError.
    void find_variables();
    void load();
    void report_unknown_buffer();
    void heed(std::uint64_t serial, const GpuCheckHints& hints);
    std::vector<std::uint64_t> values_of(std::span<void* const> arguments) const;

    const Check& check_;
    const std::shared_ptr<const Driver> driver_ = check_.state.gpus.driver();
    const Original original_;
    const CUdeviceptr flag_;
    ptx::InstrumentedKernel instrumented_;
    std::vector<std::uint64_t> addresses_;  // By origin, of those that are variables.
    CUmodule module_ = nullptr;
    CUfunction function_ = nullptr;
    MappedMemory records_;
    std::atomic<const KnownKernel*> settings_of_ = nullptr;
    std::atomic<std::uint64_t> serial_ = 0;
    std::atomic<bool> is_context_gone_ = false;
    std::atomic<bool> has_unknown_buffer_ = false;

    std::mutex mutex_;  // Guards the rest.
    ptx::RecordReader reader_;
    std::map<std::uint64_t, std::string> overrun_fixes_;  // By a launch's serial.
    std::vector<std::optional<Frame>> unused_reads_;
};

// A kernel in one context, and its instrumented copy once it has one.
struct InstrumentedEntry {
    InstrumentedEntry(const void* its_handle, LoadedInstrumented::Original its_original)
        : handle{its_handle}, original{std::move(its_original)} {}

    const void* const handle;  // A handle that the program has for the kernel.
    const LoadedInstrumented::Original original;

    std::mutex mutex;  // Guards the rest, but for the atomic members.
    std::shared_ptr<LoadedInstrumented> instrumented;
    std::string obstacle;  // Why it will never have one.
    std::uint64_t tries = 0;
    std::atomic<bool> has_run = false;
    std::atomic<bool> has_gap = false;  // The coverage has one for it.
    // The bounds for graphs' nodes, by their shape and arguments. A capture frees its tensors before the graph is
    // built.
    std::unordered_map<std::string, LoadedInstrumented::Launching> nodes;
};

// A process's instrumented kernels. Each is built when it is first needed.
class InstrumentedKernels {
public:
    explicit InstrumentedKernels(const Check& check) : check_{check} {}

    // Null unless the call's kernel has PTX and is to be checked. It may take the GIL, so the caller holds no lock.
    std::shared_ptr<InstrumentedEntry> entry_for(const LaunchCall& call, const KnownKernel& known);
    // The same for a kernel that has had such a call.
    std::shared_ptr<InstrumentedEntry> known_entry(const LaunchCall& call);

    // Null if it can have none, or not yet.
    std::shared_ptr<LoadedInstrumented> instrumented_of(InstrumentedEntry& entry, const LaunchFacts& facts);

    bool any();
    // Has the instrumented kernels report that have written a record.
    void report();
    // Each own kernel's coverage is told again at its next launch.
    void end_region();

    void drop_unloaded();
    void context_ended(const void* context);

private:
    CUdeviceptr flag_in(CUcontext context);
    template <class Fits>
    std::vector<std::shared_ptr<LoadedInstrumented>> take_out(const Fits& fits);

    const Check& check_;
    IdleContexts idle_{check_};
    std::mutex mutex_;  // Guards the rest.
    std::unordered_map<CUfunction, std::shared_ptr<InstrumentedEntry>> entries_;
    std::vector<std::pair<CUfunction, std::shared_ptr<LoadedInstrumented>>>
        loaded_;  // In the order of their first launches.
    std::map<CUcontext, MappedMemory> flags_;
};

}  // namespace launchcheck
