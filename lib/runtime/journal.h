#pragma once

#include <bitset>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "results/record.h"
#include "settings/settings.h"

namespace launchcheck {

// Where one process's findings go: to its record, and with no `launchcheck run` around it to stderr and
// LAUNCHCHECK_OUTPUT.
class Journal {
public:
    explicit Journal(const Settings& settings);

    Counts& counts() const { return *counts_; }

    // The findings of one call. If one is an error, this may stop the process, as --on-error says.
    void add(const std::vector<Finding>& findings);
    // A finding that counts only if the process ends abruptly before the next call of this.
    void set_last_words(std::optional<Finding> finding);
    // A lasting blind spot holds for all later regions too.
    void add_blind_spot(const std::string& blind_spot, bool is_lasting = false);
    // For what is checked later, and so is a gap only in the region that is about to end.
    void add_blind_spot_of_region(const std::string& blind_spot);
    void add_coverage(const KernelCoverage& entry);
    void add_source_times(const SourceTimes& times);
    void add_provider(const std::string& name);

    // For a launch in a shape that may be new. Returns where to count its kernel's launches, or null with no room left.
    Counts::Counter* add_stats(const KernelStats& launch);

    Report report();
    // What has been added since the last call, as if nothing had come before. Of the totals it has only the launches
    // and the dropped findings.
    Report end_region();

    // Prints the summary. True if the process should fail for its findings.
    bool finish(Ending ending);

private:
    void begin_record();
    bool is_on_its_own() const { return settings_.run.empty(); }
    bool is_read_by_run() const { return !is_on_its_own() && !own_counts_; }
    void look_for_rank();
    void raise_alarm(Severity weight);
    const Destination& output() const { return settings_.destinations.front(); }
    void claim(Finding& finding);
    Severity add_one(const Finding& finding);
    bool publish(const RecordLine& line);
    void note_record_failure(const InputError& error);
    void print(const Finding& finding);
    void save_early();
    void save(const Report& report);
    Report current();  // Under the lock.
    std::string rendered_output(const Report& report) const;

    const Settings& settings_;
    RecordHeader header_;
    std::optional<Record> record_;
    std::unique_ptr<Counts> own_counts_;
    Counts* counts_ = nullptr;

    std::mutex mutex_;  // Guards the rest, and the record.
    Tally tally_{settings_.suppressions};
    std::optional<Tally> region_;  // Until the first region ends, `tally_` stands for it.
    Report before_region_;         // The totals, and the lasting blind spots.
    std::vector<std::string> only_in_region_;
    std::bitset<max_findings> unrecorded_;
    std::vector<std::uint64_t> stats_changes_;
    SourceTimes source_times_;
    std::string unprinted_;
    Severity alarmed_ = Severity::note;  // The worst that `run` has been told of.
    bool has_finished_ = false;
    bool record_failed_ = false;
    bool output_failed_ = false;
};

}  // namespace launchcheck
