#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "model/report.h"
#include "report/tally.h"

namespace launchcheck {

// What a process counts. This is also the layout of a file that users keep, so it changes only with record_version. A
// new counter takes a spare word, which earlier files hold as 0.
struct Counts {
    using Counter = std::atomic<std::uint64_t>;

    // Threads count their launches apart, a cache line each.
    struct alignas(64) Stripe {
        Counter launches;
        Counter graph_nodes;
        Counter graph_replays;
    };

    Counter findings;  // Repeats included. It tells a reader that there is news.
    Counter refused;
    Counter mispredicted;
    Counter kernels_dry_run;
    Counter kernels_without_ptx;
    Counter dropped;
    Counter dropped_errors;
    Counter dropped_warnings;
    Counter also_on_judged;
    Counter also_on_partly_judged;
    Counter also_on_skipped;
    Counter unrecorded;  // In the counts of `run`: processes that could not begin a record, and count here.
    std::array<Counter, 20> spare;
    std::array<Stripe, 256> stripes;
    std::array<Counter, max_findings> repeats;  // For each finding's slot, its count less one.
    std::array<Counter, max_kernel_stats> kernel_launches;

    Totals totals() const {
        Totals sum{0,
                   0,
                   0,
                   refused,
                   mispredicted,
                   kernels_dry_run,
                   kernels_without_ptx,
                   dropped,
                   dropped_errors,
                   dropped_warnings,
                   also_on_judged,
                   also_on_partly_judged,
                   also_on_skipped};
        for (const auto& stripe : stripes) {
            sum.launches += stripe.launches;
            sum.graph_nodes += stripe.graph_nodes;
            sum.graph_replays += stripe.graph_replays;
        }
        return sum;
    }
};
static_assert(offsetof(Counts, stripes) == 256 && offsetof(Counts, repeats) == 16640 && sizeof(Counts) == 57408);

}  // namespace launchcheck
