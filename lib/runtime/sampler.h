// The sampler is the only place that may decline to look at a launch, and it counts each launch that it passes over.
//
// A launch needs no dry run if a checked launch stands for it. The two must have the same shape, and the same values in
// the arguments that steer an address or a branch. Their pointers must be aligned alike, and the new launch's buffers
// must have room for all that the checked launch touched. Where a race was judged by the values that are stored, the
// other arguments must be the same too. A repeat in the same memory is told by a hash, with no lock.
//
// Any other launch is dry-run in its own call, as long as its kernel has spent less than half of the steps that the
// process has left. So no kernel can starve the others. Each launch earns a step back.
//
// A launch that finds too few steps is passed over. The sampler holds on to each kernel's hardest such launch, which is
// the one that asks the most of the least room, compared with the launches that were checked. That launch is dry-run
// when the program next waits, if its kernel has spent less than all that is left, and in any case when the program
// ends.
//
// Budgets are in steps and never in time, so a busy machine gives the same findings.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "callsite/tracer.h"
#include "dryrun/snapshot.h"
#include "model/digest.h"
#include "results/counts.h"

namespace launchcheck {

// Sides that are too large to be packed belong to a refused launch, where a collision costs only a checked fix.
[[gnu::always_inline]] inline Digest shape_digest(const void* handle, const Launch& launch, std::uint64_t seed = 0) {
    const auto& [grid, block, shared, cluster, cooperative, graph_node, shared_mode, cluster_mode] = launch;
    Digest digest{reinterpret_cast<std::uintptr_t>(handle) + seed};
    digest.add(std::uint64_t{grid.z << 16 | grid.y} << 32 | grid.x);
    digest.add(shared << 32 | (block.z << 12 | block.y) << 12 | block.x);
    if (cluster) digest.add((cluster->z << 8 | cluster->y) << 8 | cluster->x);
    return digest;
}

// The parts of a kernel's arguments on which an address, a branch or a mask may depend. None has over 8 bytes.
std::vector<Parameter> steering_arguments(const ptx::Program& program);

// A kernel's launches that threads have counted by themselves.
struct Repeats {
    std::uint64_t checked = 0;
    std::uint64_t passed_over = 0;

    std::uint64_t all() const { return checked + passed_over; }
};

// One thread's part of the sampler. Only that thread changes it, with no lock.
class ThreadSamples {
public:
    ThreadSamples();

    // Whether this thread has made a launch with this digest before, and that was checked. Some are forgotten.
    [[gnu::always_inline]] bool repeats(Digest digest) const { return tags_[slot_of(digest)] == tag_of(digest); }

    // The same, also where another launch has pushed the digest out of its own slot.
    bool repeats_nearby(Digest digest) const;

    // Whether this thread has made the launch before, and it was passed over. Now and then this is false all the same,
    // so that the launch is offered again once steps have been earned. `count` is that of the thread's launches.
    bool passes_over_again(Digest digest, std::uint64_t count);

    [[gnu::always_inline]] void count_checked(std::uint16_t counter) { increment(counts_->checked[counter]); }
    void count_passed_over(std::uint16_t counter) { increment(counts_->passed_over[counter]); }
    // For any thread.
    Repeats repeats_of(std::uint16_t counter) const {
        return {std::atomic_ref{counts_->checked[counter]}, std::atomic_ref{counts_->passed_over[counter]}};
    }

    // Whether to offer a new launch, the thread's `count`th, of a kernel with this counter.
    bool offers(std::uint16_t counter, std::uint64_t count) const { return counter != 0 || count >= next_offer_; }

private:
    friend class Sampler;
    static constexpr unsigned slot_bits = 13;
    static constexpr std::size_t group_size = 4;  // The slots in which a digest may lie.
    static constexpr std::size_t counters = 1 << 16;

    struct KernelCounts {
        std::array<std::uint64_t, counters> checked;
        std::array<std::uint64_t, counters> passed_over;
        std::array<std::uint64_t, counters> credited;  // The repeats that have earned their steps.
    };

    static std::size_t slot_of(Digest digest) { return digest.value >> (64 - slot_bits); }
    static std::uint32_t tag_of(Digest digest) { return static_cast<std::uint32_t>(digest.value >> (32 - slot_bits)); }

    [[gnu::always_inline]] static void increment(std::uint64_t& count) {
        const std::atomic_ref shared{count};
        shared.store(shared.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    }
    void remember(Digest digest);

    std::unique_ptr<KernelCounts, decltype(&std::free)> counts_;
    std::uint64_t credited_ = 0;    // The thread's launches that have earned their steps.
    std::uint64_t next_retry_ = 0;  // Of a launch that was passed over.
    std::uint64_t next_offer_ = 0;  // Of other people's kernels.
    std::array<std::uint32_t, 1 << slot_bits> tags_{};
};

// The sampler's part of a kernel's record.
class KernelSamples {
public:
    // These four are set once, by Sampler::begin.
    std::atomic<bool> is_dry_run = true;
    std::atomic<std::uint16_t> counter = 0;  // Where its launches are counted. 0 unless the kernel is the user's own.
    std::vector<Parameter> steering;
    std::atomic<std::uint64_t> data_parameters =
        0;  // A bit for each of the first 64 parameters of which nothing steers.

private:
    friend class Sampler;

    std::atomic<bool> has_begun_ = false;
    bool has_program_ = false;
    bool has_layouts_ = false;
    bool orders_pointers_ = false;             // It may ask which of two pointers is the lower, as memmove does.
    std::atomic<std::uint64_t> launches_ = 0;  // Without those on the fast path.

    // The sampler's lock guards the rest.
    std::uint64_t spent_ = 0;  // In steps, less those that the kernel's launches have earned since.
    bool ran_out_ = false;     // Of steps, in one of its dry runs.
    std::unordered_map<std::uint64_t, std::vector<Reach>> checked_;  // By a Choice's keys.
    std::vector<double> strains_;                                    // The highest of each among the checked launches.
};

class Sampler {
public:
    // The last two are for --require-checked and --dry-run all. Both pass over no launch of the user's own kernels.
    enum class Mode : std::uint8_t { usual, thorough, all };

    Sampler(Mode mode, FindAllocation bounds_of, Counts& counts, std::atomic<int>& slow_path_holds);

    Asker asker() const { return mode_ == Mode::usual ? Asker::usual_run : Asker::thorough_run; }

    struct Introduction {
        std::string_view name;  // Empty unless the kernel is the user's own.
        bool is_dry_run = false;
        const ptx::Program* program = nullptr;
        bool is_from_python = false;
    };
    // For before any other call with this kernel. Only the first call does anything.
    void begin(KernelSamples& kernel, const Introduction& introduction);

    // Whether the kernel's launches must still stay off the fast path.
    bool needs_each_launch(const KernelSamples& kernel) const;
    // Whether Python is to be asked for the types and strides of the next launch's tensors.
    bool needs_layouts(const KernelSamples& kernel) const;

    struct Offer {
        enum class Kind : std::uint8_t { launch, node, refused };

        const Launch& launch;
        const Arguments& arguments;
        Kind kind = Kind::launch;
        std::optional<std::uint64_t> layouts;  // A digest of what Python has told.
        ThreadSamples* thread = nullptr;       // These three are for a launch.
        std::uint64_t thread_launches = 0;
        std::span<const Digest> digests;  // Of the whole launch, and of its steering part.
    };

    struct Choice {
        struct Pointer {
            std::uint32_t offset = 0;  // Among the arguments.
            std::uint64_t value = 0;
            Extent bounds;
        };

        std::optional<std::uint64_t> steps;  // Nothing, unless the launch is to be dry-run now.
        bool opens_a_gap = false;            // It is the only launch of its kernel that is passed over.
        bool is_hardest = false;             // It was passed over, and is to be handed to `hold`.

        std::vector<Pointer> pointers;
        std::uint64_t key = 0;        // Of the shape, the steering numbers, and how the pointers are aligned.
        std::uint64_t exact_key = 0;  // Of the pointers' values too.
        std::uint64_t data = 0;       // Of the other arguments.
        std::optional<std::uint64_t> layouts;
        bool needs_exact_key = false;
        std::uint64_t launches = 1;   // That it stands for, and that are not counted as checked yet.
        std::vector<double> strains;  // Each size that the launch asks for, against each room that it has.
        double hardness = 0;
    };

    // Counts a launch that needs no choice: its kernel is not dry-run, or it repeats one that was checked.
    void count_checked(KernelSamples& kernel);
    // Counts the launch, and decides on it.
    Choice choose(KernelSamples& kernel, const Offer& offer);
    // For after the dry run of a choice.
    void learn(KernelSamples& kernel, const Choice& choice, const Snapshot& snapshot, const Outcome& outcome);

    // `run` dry-runs the launch later. It keeps the kernel's record alive.
    using Run = std::function<void(const Choice&)>;
    void hold(KernelSamples& kernel, Choice choice, Run run);
    // For when the program waits, or ends.
    void run_held(bool is_end);

    // The counters in use are those from 1 up to this.
    std::uint16_t counters() const;
    // The kernel's name, and the launches that have been counted since the last answer. `repeats` is the sum over all
    // threads. Until the end there is no answer unless the counts have grown by an eighth, or a gap has come or gone.
    std::optional<KernelCoverage> news_of(std::uint16_t counter, Repeats repeats, bool is_end);

    // The rest says which work is compared with earlier work. First, for a launch of a kernel with footprints.
    bool is_among_first(const KernelSamples& kernel) const;
    // Whether the costly comparisons are due for work from this line.
    bool is_due(const Trace* site);
    // The launches that closely follow such work are compared too.
    void compare_next_launches();
    bool compares_next_launch();

private:
    enum class Occasion : std::uint8_t { launch, wait, end };

    struct Budget {
        std::uint64_t full = 0;
        std::uint64_t left = full;

        void earn(std::uint64_t steps) { left = std::min(full, left + steps); }
        void charge(std::uint64_t steps) { left -= std::min(left, steps); }
    };

    struct Tally {
        std::string kernel;
        std::uint64_t launches = 0;  // Without the threads' repeats.
        std::uint64_t checked = 0;
        std::uint64_t told_launches = 0;  // By news_of, with the repeats.
        std::uint64_t told_checked = 0;
    };

    struct Held {
        Choice choice;
        Run run;
    };

    Choice described(const KernelSamples& kernel, const Offer& offer) const;
    Budget& budget_of(const KernelSamples& kernel) { return kernel.counter != 0 ? own_ : others_; }
    void earn(KernelSamples& kernel, const Offer& offer);
    // `data` is 0 to ask for a checked launch that stands for any data.
    static bool is_covered(const KernelSamples& kernel, const Choice& choice, std::uint64_t data);
    std::optional<std::uint64_t> steps_for(const KernelSamples& kernel, Occasion occasion);
    Choice* held_choice(const KernelSamples& kernel);
    void pass_over(KernelSamples& kernel, Choice& choice);

    const Mode mode_;
    const FindAllocation bounds_of_;
    Counts& counts_;
    std::atomic<int>& slow_path_holds_;
    std::atomic<bool> holds_any_ = false;
    std::atomic<int> launches_to_compare_ = 0;

    mutable std::mutex mutex_;  // Guards the rest. No other lock is taken under it.
    Budget own_;
    Budget others_;
    std::vector<Tally> tallies_{1};  // By counter.
    std::unordered_map<std::string, std::uint16_t> counters_;
    std::vector<std::pair<KernelSamples*, Held>> held_;  // In the order in which the kernels came.
    std::map<const Trace*, std::uint64_t> visits_;
};

}  // namespace launchcheck
