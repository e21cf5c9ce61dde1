// What a process counts, which is also a file that users keep. The file describes its own layout, so a release may add
// counters, move them or make them longer. All numbers in it are 64 bits wide and in the machine's byte order.
//
// Byte 0 holds the number of findings so far, byte 8 the text "lccounts", and byte 16 the number of series. Each
// series then has 64 bytes: its name, padded with zeros to 40, and its `offset`, `length` and `stride`. Its value i is
// at byte offset + i * stride. A reader skips names that it does not know, and takes a missing series for zeros.
//
// A file of record_version 1 has no such description, and the one layout that counts.cpp gives.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/report.h"
#include "results/tally.h"

namespace launchcheck {

struct CountsLayout {
    struct Series {
        std::array<char, 40> name;
        std::uint64_t offset;
        std::uint64_t length;
        std::uint64_t stride;

        bool operator==(const Series&) const = default;
    };

    std::array<char, 8> magic;
    std::uint64_t count;
    std::array<Series, total_fields.size() + 9> series;

    bool operator==(const CountsLayout&) const = default;
};

struct Counts {
    using Counter = std::atomic<std::uint64_t>;

    // Threads count apart, in cache lines of their own. A total is the sum over all stripes.
    struct alignas(64) Stripe {
        std::uint64_t work_logged;  // The launches, replays, copies and sets that are to be checked.
        Totals totals;
    };

    Counter findings;  // Repeats included. A change tells the pytest plugin that there is a new finding.
    CountsLayout layout;
    Counter unrecorded;  // In the counts of `run`: processes that could not begin a record, and count here.
    // These tell what was left undone, however the process ends.
    Counter unread_gpu_findings;  // 1 while instrumented kernels may have found something that has not been read.
    Counter work_checked;         // Of the work that was logged.
    Counter has_finished;         // 1 once the process has made its last checks.
    Counter checks_under_way;     // The threads that are parsing, dry-running or instrumenting a kernel.
    std::array<Counter, 64> checked_symbol;  // The bytes of the latest such kernel's symbol.
    std::array<Stripe, 256> stripes;
    std::array<Counter, max_findings> repeats;  // For each finding's slot, its count less one.
    std::array<Counter, max_kernel_stats> kernel_launches;

    // Any thread may add to the first stripe.
    void add(Total total, std::uint64_t count = 1) {
        std::atomic_ref{stripes[0].totals.*total}.fetch_add(count, std::memory_order_relaxed);
    }

    // Threads are numbered from 1, and the first ones have a stripe each. The others share the first stripe.
    Stripe& stripe_of(std::uint32_t thread) { return stripes[thread < stripes.size() ? thread : 0]; }

    Totals totals();

    void describe_layout();
    bool has_own_layout() const;
};

// While this lives, the counts say that our own code is at work on a kernel. So a crash in it is not blamed on the
// program, whichever signal it is and whoever handles that.
class CheckUnderWay {
public:
    CheckUnderWay(Counts& counts, std::string_view symbol);
    CheckUnderWay(const CheckUnderWay&) = delete;
    CheckUnderWay& operator=(const CheckUnderWay&) = delete;
    ~CheckUnderWay() { --counts_.checks_under_way; }

private:
    Counts& counts_;
};

struct StoredCounts {
    Totals totals;
    std::uint64_t unrecorded = 0;
    bool has_unread_gpu_findings = false;
    std::uint64_t work_unchecked = 0;
    std::optional<std::string> being_checked;  // A kernel's symbol, perhaps cut short.
    std::vector<std::uint64_t> repeats;
    std::vector<std::uint64_t> kernel_launches;
};

// A file of any release. Throws InputError if it is damaged or cut short.
StoredCounts read_counts(std::string_view file);

}  // namespace launchcheck
