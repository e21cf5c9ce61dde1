#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <typeinfo>
#include <utility>

#include "limits/table.h"
#include "model/device.h"
#include "model/fault_facts.h"
#include "model/finding.h"
#include "model/kernel.h"
#include "runtime/kernels/images.h"

namespace launchcheck {

// What others work out about a thing, or remember of it, for as long as it lives: one value of each type.
class Notes {
public:
    // The first call for a type makes the value, and calls from other threads wait for that.
    template <class Note, class Make>
    Note& get(const Make& make) {
        auto& slot = slot_for(typeid(Note));
        if (!slot.is_made) {
            const std::scoped_lock lock{slot.making};
            if (!slot.note) slot.note = std::shared_ptr<Note>{new Note(make())};
            slot.is_made = true;
        }
        return *static_cast<Note*>(slot.note.get());
    }

    template <class Note>
    Note& get() {
        return get<Note>([] { return Note{}; });
    }

    template <class Note>
    bool has() {
        return slot_for(typeid(Note)).is_made;
    }

private:
    struct Slot {
        std::atomic<bool> is_made = false;
        std::mutex making;
        std::shared_ptr<void> note;
    };

    Slot& slot_for(const std::type_info& type) {
        const std::scoped_lock lock{mutex_};
        return slots_[&type];
    }

    std::mutex mutex_;
    std::map<const std::type_info*, Slot> slots_;
};

// What the fast path needs of a kernel on a GPU. Its limits only decide whether a launch deserves a closer look, so
// one that is out of date costs time but never gives a wrong finding. It is never freed: launch logs point to it.
struct KnownKernel {
    bool is_for_any_device = false;  // Its handle is a CUkernel, and `device` only the last on which it was seen.
    bool starts_dependents = false;  // Or may. It is looked for only under --faults mark.
    bool has_fast_path = false;      // No check needs to see each launch.
    bool is_dry_run = true;          // Or may be. Then even the fast path looks out for its new launches.
    Envelope envelope;               // The fast path reads its start, which lies beside the flags.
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

// What dry runs have learnt of a kernel that may tell against it after a fault or a hang.
struct FaultHints {
    std::mutex mutex;
    std::string source;
    FlowTraits flow;
    std::map<std::pair<Dim3, Dim3>, Foreseen> by_shape;  // By grid and block.
    std::atomic<bool> gpu_checks_would_help = false;     // It can have one, and --gpu-checks is off.
};

class LoadedKernel;

// One kernel on one GPU.
struct KernelRecord {
    LoadedKernel& kernel;
    const Device& device;
    Notes& of_architecture;  // Shared with its records on GPUs of the same compute capability.
    Notes notes;
    std::atomic<const KnownKernel*> known = nullptr;
    std::atomic<bool> has_fast_path = false;
    std::atomic<bool> is_dry_run = true;
    std::atomic<int> launches_to_compare = 0;  // With the work before them. Until then it stays off the fast path.

    // The kernel as its image has it for this GPU, if the image is at hand and can be read.
    const std::optional<Kernel>& declared() const;
    const std::optional<CodeTraits>& traits() const;

    // With its name, and with what the driver does not tell where that decides which threads this launch has.
    Kernel as_launched(const Launch& launch, const KnownKernel& seen) const;

private:
    friend LoadedKernel;
    KernelRecord(LoadedKernel& owner, const Device& gpu, Notes& shared)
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

    // It keeps the kernel alive.
    std::shared_ptr<KernelRecord> on(const Device& device);

    void limits_changed();
    void opted_in(const Device& device, OptInCall call);
    std::map<const Device*, OptInLog> opt_ins() const;

private:
    mutable std::mutex mutex_;
    std::map<const Device*, std::unique_ptr<KernelRecord>> records_;
    std::map<ComputeCapability, Notes> architectures_;
};

}  // namespace launchcheck
