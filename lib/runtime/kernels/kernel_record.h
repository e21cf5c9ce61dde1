// What is known of a kernel: the fast path's entry, and the kernel's one record.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "callsite/tracer.h"
#include "instrument/plan.h"
#include "limits/supported_devices.h"
#include "limits/table.h"
#include "model/fault_facts.h"
#include "ptx/data_use.h"
#include "results/counts.h"
#include "runtime/data/data_sampler.h"
#include "runtime/kernels/images.h"
#include "runtime/patch_sampler.h"
#include "runtime/sampler.h"

namespace launchcheck {

// What a kernel's first launch has found out about its later ones.
struct LaunchPolicy {
    bool has_fast_path = false;   // No check needs to see each launch in its call.
    bool is_dry_run = true;       // Or may be. Then all of its arguments are logged.
    bool may_be_patched = false;  // Then the fast path is only for the launches that PatchRepeats passes over.
    CallSampler* call_sampler = nullptr;
    DataSampler* data_sampler = nullptr;

    auto operator<=>(const LaunchPolicy&) const = default;
};

// What the fast path needs of a kernel on a GPU. The limits only decide whether a launch takes the slow path, so an
// entry that is out of date costs time but never gives a wrong finding. Entries are never freed: the log points to
// them.
struct KnownKernel {
    bool is_for_any_device = false;  // Its handle is a CUkernel, and `device` only the last on which it was seen.
    bool starts_dependents = false;  // Or may. This is looked for only under --faults mark.
    bool has_policy = false;
    LaunchPolicy policy;
    Envelope envelope;  // The fast path reads its start, which lies beside the policy.
    const Device* device = nullptr;
    Kernel kernel;  // Without its name, so that kernels with the same limits share one entry.

    auto operator<=>(const KnownKernel&) const = default;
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

// A value that the first thread to ask for it makes, while other threads wait.
template <class Value>
class Lazy {
public:
    template <class Make>
    const Value& get(const Make& make) {
        if (is_made_) return *value_;
        const std::scoped_lock lock{making_};
        if (!value_) value_.emplace(make());
        is_made_ = true;
        return *value_;
    }
    const Value* if_made() const { return is_made_ ? &*value_ : nullptr; }

private:
    std::atomic<bool> is_made_ = false;
    std::mutex making_;  // Guards the next.
    std::optional<Value> value_;
};

// A kernel's code, and whose the kernel is.
struct KernelIdentity {
    std::string name;  // Demangled. Empty unless the kernel is the user's own.
    bool is_own = true;
    bool reads_spare_bytes = false;  // It is of a well-known library, which may read a little past a buffer on purpose.
    bool is_from_python = false;     // Python knew of its first launch.
    std::shared_ptr<const KernelCode> code;  // Never null.
    std::optional<Gap> obstacle;             // Why the code has no program.
    std::string compiled_from;               // The file that a failed assert would name.
    FlowTraits flow;
    bool may_use_flags = true;        // It may wait for a value in memory, or set one that other work waits for.
    std::string options_to_check_it;  // That would have the GPU check more of its launches. Empty if none would.

    // Without a program a dry run can only warn, and warnings are for the user's own kernels.
    bool is_dry_run() const { return code->program || (is_own && code->axis_use); }
};

// One end of a range of a kernel's footprint.
struct KernelAccess {
    std::string symbol;
    std::string memory;
    Sample sample;
};

// What a dry run has seen one launch touch. It also holds for each launch that differs only in where its buffers lie.
struct CachedFootprint {
    struct Pointer {
        std::uint32_t offset = 0;  // Among the arguments.
        std::uint32_t first = 0;   // The offset of the first pointer into the same buffer.
    };

    Snapshot snapshot;
    std::vector<Pointer> pointers;
    Footprint footprint;
    std::vector<KernelAccess> ends;  // Each range's lowest, and then its highest.
};

// The part of a kernel's record that GPUs of one compute capability share.
struct ArchitectureRecord {
    Lazy<std::optional<Kernel>> declared;
    Lazy<std::optional<CodeTraits>> traits;
    Lazy<KernelIdentity> identity;
    Lazy<std::optional<ptx::Plan>> plan;                                     // Tells which buffers it may store to.
    Lazy<std::vector<std::pair<const Device*, KernelElsewhere>>> elsewhere;  // On the devices of --also-on.
    Lazy<ptx::DataUse> data_use;
    Lazy<DataSampler*> data_sampler;  // Null unless data steers the kernel.
    std::atomic<bool> was_dry_run = false;

    std::mutex mutex;                                    // Guards the rest.
    std::map<std::pair<Dim3, Dim3>, Foreseen> foreseen;  // By grid and block, for after a fault or a hang.
    std::map<std::pair<Launch, const Trace*>, std::vector<Finding>> findings_elsewhere;
    std::set<Launch> shapes;  // These two are for --stats.
    Counts::Counter* launches = nullptr;
};

// What a kernel's dry runs with no data have left for those with data.
struct DataNeed {
    std::optional<Outcome> first_run;  // The latest that needs data. It has only its gaps.
    std::set<std::string> rules;       // Of the findings of such runs.
    DataBudget::Spent spent;
    bool has_gap = false;  // The coverage has been told of a launch that had no data.
};

class LoadedKernel;

// One kernel on one GPU.
struct KernelRecord {
    static constexpr int most_searches = 8;

    LoadedKernel& kernel;
    const Device& device;
    ArchitectureRecord& of_architecture;
    std::atomic<const KnownKernel*> known = nullptr;
    Lazy<CallSampler*> call_sampler;
    std::atomic<bool> has_launch = false;  // Or a node.
    std::atomic<bool> was_patched = false;
    std::atomic<bool> is_logged = false;  // By --verbose.

    LaunchNumbers numbers;  // Under the lock of PatchedLaunches.

    // These are for the log's reader alone.
    KernelSamples samples;
    DataNeed data;
    bool is_in_region = false;          // It has had a launch or a node in the sampler's current region.
    bool is_accounted_for = false;      // In the coverage, as a kernel that is not dry-run.
    bool has_note = false;              // A note is advice on the kernel's code, so one is enough.
    int searches_left = most_searches;  // For reads of unwritten memory. Each costs a dry run that follows all values.
    std::vector<std::shared_ptr<const CachedFootprint>> footprints;  // The newest first.

    // Only for a kernel whose first launch has made its identity.
    const KernelIdentity& identity() const { return *of_architecture.identity.if_made(); }
    DataSampler* data_sampler() const {
        auto* const* made = of_architecture.data_sampler.if_made();
        return made ? *made : nullptr;
    }
    // The kernel as its image has it for this GPU, if the image is at hand and can be read.
    const std::optional<Kernel>& declared() const;
    const std::optional<CodeTraits>& traits() const;
    // With its name, and with what the driver does not tell where that decides which threads this launch has.
    Kernel as_launched(const Launch& launch, const KnownKernel& seen) const;

private:
    friend LoadedKernel;
    KernelRecord(LoadedKernel& owner, const Device& gpu, ArchitectureRecord& shared)
        : kernel{owner}, device{gpu}, of_architecture{shared} {}

    OptInLog opt_ins_;  // Under its kernel's lock.
};

// One kernel of one loaded image, whichever of its handles it goes by.
class LoadedKernel : public std::enable_shared_from_this<LoadedKernel> {
public:
    explicit LoadedKernel(std::string its_symbol, std::shared_ptr<const Image> its_image = {})
        : symbol{std::move(its_symbol)}, image{std::move(its_image)} {}

    const std::string symbol;  // Empty if the driver would not name it.
    const std::shared_ptr<const Image> image;
    std::atomic<const Trace*> first_launch = nullptr;

    // The pointer keeps the kernel alive.
    std::shared_ptr<KernelRecord> on(const Device& device);

    void limits_changed();
    void opted_in(const Device& device, OptInCall call);
    std::map<const Device*, OptInLog> opt_ins() const;

private:
    mutable std::mutex mutex_;  // Guards the two maps.
    std::map<const Device*, std::unique_ptr<KernelRecord>> records_;
    std::map<ComputeCapability, ArchitectureRecord> architectures_;
};

}  // namespace launchcheck
