// The sampler's part for the launches whose addresses or branches depend on data. The same shape with new data is a new
// launch, but only a copy could tell that, and the copy must be queued before the launch. So the DataSampler decides in
// the call, by counts and shapes alone. The DataBudget then decides, in the order of the launches, which copies get a
// dry run.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>

#include "runtime/sampler.h"

namespace launchcheck {

// Chooses each of a kernel's first 8 launches, then ever fewer, and also each new shape. Any thread may use it. It has
// no lock, so two threads may count as one.
class DataSampler {
public:
    explicit DataSampler(bool takes_all) : takes_all_{takes_all} {}

    // For the fast path. It counts the launch, unless `take` is to see it.
    [[gnu::always_inline]] bool passes_over(const Launch& launch) {
        const auto number = launches_.load(relaxed);
        if (number >= next_.load(relaxed) || (shapes_.load(relaxed) & bit_of(launch)) == 0) [[unlikely]]
            return false;
        launches_.store(number + 1, relaxed);
        return true;
    }

    // Counts the launch. If it is chosen, returns how many launches were passed over since the last that was.
    std::optional<std::uint64_t> take(const Launch& launch) {
        constexpr std::uint64_t longest_interval = 10007;  // A prime comes to each layer of a model in turn.
        if (passes_over(launch)) return std::nullopt;
        const auto number = launches_++;
        shapes_ |= bit_of(launch);
        if (!takes_all_ && number >= next_) next_ = number + std::clamp<std::uint64_t>(number / 4, 1, longest_interval);
        return number - std::min(number, after_latest_.exchange(number + 1));
    }

    // From now on only new shapes are chosen.
    void rest() {
        if (!takes_all_) next_ = UINT64_MAX;
    }

    // The next launch counts as the kernel's first.
    void restart() {
        launches_ = after_latest_ = shapes_ = 0;
        if (next_ != UINT64_MAX) next_ = 0;
    }

private:
    static constexpr auto relaxed = std::memory_order_relaxed;

    // So at most 64 shapes count as new.
    [[gnu::always_inline]] static std::uint64_t bit_of(const Launch& launch) {
        return std::uint64_t{1} << (shape_digest(nullptr, launch).value >> 58);
    }

    const bool takes_all_;
    std::atomic<std::uint64_t> launches_ = 0;
    std::atomic<std::uint64_t> next_ = 0;
    std::atomic<std::uint64_t> shapes_ = 0;
    std::atomic<std::uint64_t> after_latest_ = 0;
};

// The steps for dry runs with data. They are apart from the Sampler's, since it depends on timing when a copy arrives.
class DataBudget {
public:
    // One kernel's.
    struct Spent {
        std::uint64_t steps = 0;
        std::uint64_t launch = 0;  // The process's count, at the kernel's latest dry run.
        bool is_any = false;
    };

    explicit DataBudget(bool is_for_own) : is_for_own_{is_for_own} {}

    // A kernel's first dry run may take a whole grid. Later ones are shorter, so that there can be more of them.
    std::optional<std::uint64_t> steps_for(Spent& spent, std::uint64_t launch) {
        steps_.earn(launch - std::min(launch, launch_));
        launch_ = std::max(launch_, launch);
        spent.steps -= std::min(spent.steps, launch - std::min(launch, std::exchange(spent.launch, launch)));
        if (spent.steps >= steps_.left() / 2 && (spent.is_any || !is_for_own_)) return std::nullopt;
        return steps_.for_one_run(spent.is_any ? usual_steps / 4 : usual_steps);
    }

    void charge(Spent& spent, std::uint64_t steps) {
        steps_.charge(steps);
        spent = {spent.steps + steps, spent.launch, true};
    }

private:
    bool is_for_own_;
    StepBudget steps_{is_for_own_};
    std::uint64_t launch_ = 0;
};

}  // namespace launchcheck
