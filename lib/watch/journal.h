#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "model/report.h"
#include "report/record.h"
#include "watch/settings.h"

namespace launchcheck {

// Where one process's findings go: to its record under `launchcheck run`, or else to stderr and LAUNCHCHECK_OUTPUT.
class Journal {
public:
    explicit Journal(const Settings& settings);

    Counts& counts() const { return *counts_; }

    // The findings of one call. If one is an error, this may stop the process, as --on-error says.
    void add(const std::vector<Finding>& findings);
    void add_blind_spot(const std::string& blind_spot);

    // Prints the summary. True if the process should fail for its findings.
    bool finish(Ending ending);

private:
    void publish(const RecordEntry& entry);
    void save();
    const Report& current();

    const Settings& settings_;
    std::optional<Record> record_;
    std::unique_ptr<Counts> own_counts_;
    Counts* counts_ = nullptr;

    std::mutex mutex_;
    Report report_;
    bool output_failed_ = false;
};

}  // namespace launchcheck
