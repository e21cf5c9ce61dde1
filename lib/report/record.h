#pragma once

// What one watched process leaves for `launchcheck run`: NAME.counts, which it keeps mapped, and NAME.jsonl, to which
// it appends each finding as it first happens. Neither needs an orderly exit, so a crash or `kill -9` loses nothing.

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "model/report.h"
#include "report/json.h"
#include "report/tally.h"

namespace launchcheck {

struct Counts {
    using Counter = std::atomic<std::uint64_t>;
    static constexpr std::uint64_t current_version = 2;

    // Threads count their launches apart, a cache line each.
    struct alignas(64) Stripe {
        Counter launches;
        Counter graph_nodes;
        Counter graph_replays;
    };

    std::uint64_t version;  // Of the whole record. It is 0 until the record is ready.
    Counter refused;
    Counter mispredicted;
    Counter dropped;
    Counter kernels_dry_run;
    Counter kernels_without_ptx;
    std::array<Stripe, 256> stripes;
    std::array<Counter, max_findings> repeats;  // For each finding in the record's order, its count less one.

    void add_to(Totals& totals) const;
};

inline constexpr std::string_view counts_suffix = ".counts";
inline constexpr std::string_view entries_suffix = ".jsonl";

// The writing side. The mapping is never undone, since a launch may come at any point of the process's exit.
class Record {
public:
    // Throws InputError.
    explicit Record(const std::string& folder);

    Counts& counts() const { return *counts_; }
    void append(const RecordEntry& entry) const;

private:
    std::string entries_path_;
    Counts* counts_ = nullptr;
};

}  // namespace launchcheck
