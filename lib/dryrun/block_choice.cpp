#include "dryrun/block_choice.h"

#include <algorithm>
#include <map>
#include <set>

namespace launchcheck::ptx {
namespace {

class Choice {
public:
    Choice(Machine& machine, std::uint64_t last_step, const RunChosen& run)
        : machine_{machine}, last_step_{last_step}, run_{run} {}

    // One block of a cluster stands for all.
    void take(Dim3 block) {
        auto first_of_cluster = block;
        for (const auto axis : axes) first_of_cluster[axis] -= block[axis] % cluster_size(machine_.scene.launch)[axis];
        if (is_over_ || !taken_.insert(first_of_cluster).second) return;
        const auto steps = run_(block);
        is_over_ = !steps;
        cost_ = std::max(cost_, steps.value_or(0));
    }

    void take_if_cheap(Dim3 block) {
        if (is_cheap() && block.fits_in(last_index(grid_))) take(block);
    }

    // A bounds check that is off by one shows only in the last thread that it admits. Its block is the last whose first
    // thread does more than that of the grid's last block.
    Dim3 last_admitted() {
        Dim3 block{0, 0, 0};
        for (const auto axis : axes) {
            auto end = block;
            end[axis] = grid_[axis] - 1;
            if (end == block || !is_cheap() || accesses_in(block) <= accesses_in(end)) {
                block = end;
                continue;
            }
            const auto fewest = accesses_in(end);
            while (end[axis] - block[axis] > 1 && is_cheap()) {
                auto middle = block;
                middle[axis] += (end[axis] - block[axis]) / 2;
                (accesses_in(middle) > fewest ? block : end) = middle;
            }
        }
        return block;
    }

private:
    bool is_cheap() const { return !is_over_ && machine_.steps + cost_ <= last_step_; }

    std::uint64_t accesses_in(Dim3 block) {
        const auto [entry, is_new] = probes_.try_emplace(block);
        if (is_new) entry->second = run_block(machine_, {block, {}, 2 * cost_, Depth::addresses, true}).accesses;
        return entry->second;
    }

    Machine& machine_;
    Dim3 grid_ = machine_.scene.launch.grid;
    std::uint64_t last_step_;
    const RunChosen& run_;
    std::set<Dim3> taken_;
    std::map<Dim3, std::uint64_t> probes_;
    bool is_over_ = false;
    std::uint64_t cost_ = 0;  // Of the costliest block so far.
};

}  // namespace

void run_chosen_blocks(Machine& machine, std::uint64_t last_step, const RunChosen& run) {
    const auto last = last_index(machine.scene.launch.grid);
    Choice choice{machine, last_step, run};
    choice.take(last);
    choice.take({0, 0, 0});
    choice.take_if_cheap(choice.last_admitted());
    for (const auto neighbour : {Dim3{1, 0, 0}, Dim3{0, 1, 0}, Dim3{0, 0, 1}}) choice.take_if_cheap(neighbour);
    choice.take_if_cheap({last.x - 1, last.y, last.z});
    for (const unsigned ends : {1, 2, 4, 3, 5, 6})
        choice.take_if_cheap({last.x * (ends & 1), last.y * (ends >> 1 & 1), last.z * (ends >> 2)});
}

}  // namespace launchcheck::ptx
