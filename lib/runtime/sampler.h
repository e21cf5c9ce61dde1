// The sampler is the only place that may decline to look at a launch, and it counts each launch that it passes over.
//
// It decides twice. In the launch's call, the CallSampler says whether to read what only that call can tell, such as a
// tensor's strides. That goes by counts and hashes alone. Then the log's reader asks the Sampler whether to dry-run the
// launch. That depends on what earlier dry runs found and cost, which the call could know only by waiting for them.
//
// A launch needs no dry run if a checked launch stands for it. The two must have the same shape, and the same values in
// the arguments that steer an address or a branch. Their pointers must be aligned alike, and the new launch's buffers
// must have room for all that the checked launch touched. Where a race was judged by the values that are stored, the
// other arguments must be the same too. A repeat in the same memory is told by a hash.
//
// Any other launch is dry-run, as long as its kernel has spent less than half of the steps that the process has left.
// So no kernel can starve the others. Each launch earns a step back.
//
// A launch that finds too few steps is passed over. The sampler holds on to each kernel's hardest such launch, which is
// the one that asks the most of the least room, compared with the launches that were checked. That launch is dry-run
// when the program next waits, if its kernel has spent less than all that is left, and in any case when the program
// ends.
//
// The Python module can pause the sampler, which then declines every launch. The module also divides a process's time
// into regions, such as tests. In each region the user's own kernels are sampled as in a new process, so that a
// region's findings and gaps do not depend on earlier regions.
//
// Budgets are in steps and never in time, so a busy machine gives the same findings.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "driver/launch_call.h"
#include "dryrun/snapshot.h"
#include "frameworks/python_launch.h"
#include "model/digest.h"
#include "results/counts.h"

namespace launchcheck {

inline constexpr std::uint64_t steps_for_a_run = 1000;  // What a dry run costs beside its steps.

// A process's steps for one kind of dry run. Each launch earns a step back.
class StepBudget {
public:
    // That for the user's own kernels takes about 0.1 s to spend.
    explicit StepBudget(bool is_for_own) : full_{5 * usual_steps / (is_for_own ? 1 : 2)} {}

    std::uint64_t full() const { return full_; }
    std::uint64_t left() const { return left_; }
    // No dry run takes all that is left, and none has too few steps to be of use.
    std::uint64_t for_one_run(std::uint64_t most) const { return std::clamp(left_ / 2, usual_steps / 20, most); }

    void earn(std::uint64_t steps) { left_ = std::min(full_, left_ + steps); }
    void charge(std::uint64_t steps) { left_ -= std::min(left_, steps); }

private:
    std::uint64_t full_;
    std::uint64_t left_ = full_;
};

// Sides that are too large to be packed belong to a refused launch, where a collision costs only a checked fix.
// The seed must be a hash, since handles lie close together.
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

// Chooses the launches of one kernel in which its framework is asked for the tensors and the current stream. Any thread
// may use it, with no lock.
class CallSampler {
public:
    using Asked = RecentDigests<10>;  // A thread's launches.

    CallSampler(std::optional<LaunchReader> its_python, bool asks_always)
        : python{std::move(its_python)}, asks_always_{asks_always} {}

    // Only for a call that the driver has accepted.
    bool asks(const LaunchCall& call, const Kernel& kernel, Asked& asked);
    void restart() { questions_ = 0; }

    const std::optional<LaunchReader> python;  // Nothing unless Python launches the kernel.

private:
    const bool asks_always_;
    std::atomic<std::uint32_t> questions_ = 0;
};

// The sampler's part of a kernel's record. It is for the log's reader alone.
class KernelSamples {
public:
    // These four are set once, by Sampler::begin.
    bool has_begun = false;
    bool is_dry_run = true;
    std::uint16_t counter = 0;  // Where its launches are counted. 0 unless the kernel is the user's own.
    std::vector<Parameter> steering;

private:
    friend class Sampler;

    bool has_program_ = false;
    bool orders_pointers_ = false;  // It may ask which of two pointers is the lower, as memmove does.
    std::uint64_t spent_ = 0;       // In steps, less those that the kernel's launches have earned since.
    bool ran_out_ = false;          // Of steps, in one of its dry runs.
    bool has_findings_ = false;
    bool was_paused_ = false;
    std::unordered_map<std::uint64_t, std::vector<Reach>> checked_;  // By a Choice's keys.
    std::vector<double> strains_;                                    // The highest of each among the checked launches.
};

// It is for the log's reader alone, but for `is_paused`.
class Sampler {
public:
    // The last two are for --require-checked and --dry-run all. Both pass over no launch of the user's own kernels.
    enum class Mode : std::uint8_t { usual, thorough, all };

    using FindBounds = std::function<std::optional<Extent>(std::uint64_t pointer, bool is_own)>;

    Sampler(Mode mode, FindBounds bounds_of, Counts& counts);

    Asker asker() const { return mode_ == Mode::usual ? Asker::usual_run : Asker::thorough_run; }

    struct Introduction {
        std::string_view name;  // Empty unless the kernel is the user's own.
        bool is_dry_run = false;
        const ptx::Program* program = nullptr;
    };

    // For before any other call with this kernel.
    void begin(KernelSamples& kernel, const Introduction& introduction);

    struct Offer {
        enum class Kind : std::uint8_t { launch, node, refused };

        const Launch& launch;
        const Arguments& arguments;
        Kind kind = Kind::launch;
        std::optional<std::uint64_t> layouts;  // A digest of what Python has told.
        Digest digest;                         // Of the whole launch, and of the memory. It is only for a launch.
        bool is_paused = false;                // It began during a pause, which another thread may have ended since.
    };

    struct Choice {
        struct Pointer {
            std::uint32_t offset = 0;  // Among the arguments.
            std::uint64_t value = 0;
            Extent bounds;
        };

        std::optional<std::uint64_t> steps;  // Nothing, unless the launch is to be dry-run now.
        bool opens_a_gap = false;            // It is the only launch of its kernel that is passed over.
        bool is_paused = false;
        bool is_first_paused = false;  // Of its kernel, in this region.
        bool is_hardest = false;       // It was passed over, and is to be handed to `hold`.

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

    // Counts the launch, and decides on it.
    Choice choose(KernelSamples& kernel, const Offer& offer);
    // For after the dry run of a choice.
    void learn(KernelSamples& kernel, const Choice& choice, const Snapshot& snapshot, const Outcome& outcome);
    void count_blocks(const KernelSamples& kernel, const Outcome& outcome);

    // `run` dry-runs the launch later. It keeps the kernel's record alive.
    using Run = std::function<void(const Choice&)>;
    void hold(KernelSamples& kernel, Choice choice, Run run);
    // For when the program waits, or ends.
    void run_held(bool is_end);

    bool is_paused() const { return is_paused_; }
    void set_paused(bool is_paused) { is_paused_ = is_paused; }

    // The number of the current region.
    std::uint64_t region() const { return region_; }
    // Renews the steps for the user's own kernels. Each kernel that was offered in the region goes to `forget`.
    void end_region();
    void forget(KernelSamples& kernel);

    // The counters in use are those from 1 up to this.
    std::uint16_t counters() const { return static_cast<std::uint16_t>(tallies_.size() - 1); }
    // The kernel's name, and the launches that have been counted since the last answer. Until the end there is no
    // answer unless the counts have grown by an eighth, or a gap has come or gone.
    std::optional<KernelCoverage> news_of(std::uint16_t counter, bool is_end);

private:
    enum class Occasion : std::uint8_t { launch, wait, end };

    struct Tally {
        std::string kernel;
        std::uint64_t launches = 0;
        std::uint64_t checked = 0;
        std::uint64_t given_up = 0;       // Those that will never be checked: paused, or left over from a region.
        std::uint64_t told_launches = 0;  // By news_of.
        std::uint64_t told_checked = 0;
        std::uint64_t blocks = 0;  // These two were not told yet.
        std::uint64_t blocks_run = 0;
    };

    struct Held {
        KernelSamples* kernel = nullptr;
        Choice choice;
        Run run;
    };

    Choice described(const KernelSamples& kernel, const Offer& offer) const;
    StepBudget& budget_of(const KernelSamples& kernel) { return kernel.counter != 0 ? own_ : others_; }
    bool looks_at_others();
    // `data` is 0 to ask for a checked launch that stands for any data.
    static bool is_covered(const KernelSamples& kernel, const Choice& choice, std::uint64_t data);
    std::optional<std::uint64_t> steps_for(const KernelSamples& kernel, Occasion occasion);
    Held* held_of(const KernelSamples& kernel);
    void pass_over(KernelSamples& kernel, Choice& choice);

    const Mode mode_;
    const FindBounds bounds_of_;
    Counts& counts_;
    std::atomic<bool> is_paused_ = false;
    std::uint64_t region_ = 0;
    StepBudget own_{true};
    StepBudget others_{false};
    std::uint64_t launches_ = 0;
    std::uint64_t next_look_at_others_ = 0;  // This and the next are counts of launches.
    std::uint64_t next_look_at_held_ = 0;
    RecentDigests<13> checked_;
    std::vector<Tally> tallies_{1};  // By counter.
    std::unordered_map<std::string, std::uint16_t> counters_;
    std::vector<Held> held_;  // In the order in which the kernels came.
};

}  // namespace launchcheck
