#include "dryrun/sample.h"

#include <algorithm>

namespace launchcheck::ptx {
namespace {

// The last comes first, since it is the likeliest to go wrong, and then the first.
std::vector<Dim3> corners(Dim3 size) {
    std::vector<Dim3> result;
    for (const unsigned ends : {7, 0, 1, 2, 4, 3, 5, 6}) {
        const auto last = last_index(size);
        const Dim3 corner{last.x * (ends & 1), last.y * (ends >> 1 & 1), last.z * (ends >> 2)};
        if (std::ranges::find(result, corner) == result.end()) result.push_back(corner);
    }
    return result;
}

}  // namespace

const ThreadRun& Sample::run(ThreadId id) {
    const auto [entry, is_new] = runs_.try_emplace(id, ThreadRun{id});
    if (!is_new || steps_left_ == 0) return entry->second;
    entry->second = run_thread(scene_, id, std::min(steps_per_thread, steps_left_));
    steps_left_ -= std::min(steps_left_, entry->second.steps);
    if (id.block.fits_in(last_index(scene_.launch.grid))) threads_.push_back(&entry->second);
    return entry->second;
}

ThreadId Sample::last_admitted(ThreadId first, Dim3 ThreadId::*index, Axis axis) {
    auto last = first;
    (last.*index)[axis] = (index == &ThreadId::block ? scene_.launch.grid : scene_.launch.block)[axis] - 1;
    const auto accesses = run(last).accesses.size();
    const auto does_more = [&](const ThreadRun& each) { return each.accesses.size() > accesses; };
    return does_more(run(first)) ? last_of(first, index, axis, does_more) : last;
}

Sample::Sample(const Scene& scene) : scene_{scene} {
    for (const auto block : corners(scene.launch.grid)) {
        for (const auto thread : corners(scene.launch.block)) run({block, thread});
    }
    // A bounds check that is off by one shows only in the last thread that it admits.
    ThreadId last;
    for (const auto axis : axes)
        last = last_admitted(last_admitted(last, &ThreadId::block, axis), &ThreadId::thread, axis);
}

}  // namespace launchcheck::ptx
