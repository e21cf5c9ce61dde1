#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "dryrun/rules/check.h"
#include "dryrun/rules/shadow.h"

namespace launchcheck::ptx {

// Stands in for the checks of races and of unwritten memory while only addresses are followed. It is much cheaper, and
// errs on the safe side: it stops the run as soon as one of them might find something.
class RacePrefilter : public Observer {
public:
    explicit RacePrefilter(Machine& machine);

    void begin(std::span<const Dim3> blocks) override;
    void access(const Access& access) override;
    void copy_done(const Access& access) override;
    void barrier(std::span<const Actor> waiters) override;

    bool needs_values() const { return needs_values_; }

private:
    // Who has touched a unit of memory since the last barrier. A unit is as large as the smallest store.
    struct Entry {
        Time time = 0;
        std::uint16_t warp = 0;
        std::uint8_t lane = 0;
        std::uint8_t deeds = 0;
    };
    struct Epoch {
        Time now = 0;
        Time beginning = 0;
        Time barrier = 0;
        Time join = 0;  // Of the warp's lanes.
    };
    struct EarlyRead {
        Access access;
        Epoch moment;
    };

    template <class Visit>
    void for_each_entry(const Access& access, const Visit& visit);
    void note(const Access& access, const Epoch& moment);
    bool is_unwritten(const Access& access, unsigned lane) const;

    Machine& machine_;
    unsigned shared_shift_;
    unsigned global_shift_;
    std::vector<Entry> shared_;
    Shadow<Entry, 32> global_;
    std::set<Bits> written_buffers_;
    std::vector<EarlyRead> early_reads_;
    Time barrier_ = 0;
    bool needs_values_ = false;
};

}  // namespace launchcheck::ptx
