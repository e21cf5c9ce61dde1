#pragma once

#include <map>
#include <vector>

#include "dryrun/thread.h"

namespace launchcheck::ptx {

// The threads of one launch that are run, within a budget of steps.
class Sample {
public:
    static constexpr std::size_t steps_per_thread = 20000;
    static constexpr std::size_t steps_per_launch = 400000;

    // Runs the corners of the corner blocks, and the last thread that the kernel's checks admit.
    explicit Sample(const Scene& scene);

    const Scene& scene() const { return scene_; }

    // Those that the launch really has.
    const std::vector<const ThreadRun*>& threads() const { return threads_; }

    // It may lie past the grid.
    const ThreadRun& run(ThreadId id);

    // From `first` on along an axis of its block's or its own index, the last thread of which `holds` is true. It must
    // be so of `first`.
    template <class Holds>
    ThreadId last_of(ThreadId first, Dim3 ThreadId::*index, Axis axis, const Holds& holds) {
        auto end = (index == &ThreadId::block ? scene_.launch.grid : scene_.launch.block)[axis];
        while (end - (first.*index)[axis] > 1) {
            auto middle = first;
            (middle.*index)[axis] += (end - (first.*index)[axis]) / 2;
            holds(run(middle)) ? void(first = middle) : void(end = (middle.*index)[axis]);
        }
        return first;
    }

private:
    ThreadId last_admitted(ThreadId first, Dim3 ThreadId::*index, Axis axis);

    const Scene& scene_;
    std::map<ThreadId, ThreadRun> runs_;
    std::vector<const ThreadRun*> threads_;
    std::size_t steps_left_ = steps_per_launch;
};

inline Dim3 last_index(Dim3 size) { return {size.x - 1, size.y - 1, size.z - 1}; }

}  // namespace launchcheck::ptx
