#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/report.h"

namespace launchcheck {

// Merges the records in a folder, while processes may still be writing them.
class RecordFolder {
public:
    explicit RecordFolder(std::string folder) : folder_{std::move(folder)} {}

    // Reads what was appended since the last call, and returns the mistakes that no process had made before.
    std::vector<Finding> poll();

    // The findings polled so far, with the counts as they stand now.
    Report merged() const;

    bool empty() const { return records_.empty(); }

private:
    struct Progress {
        std::uint64_t offset = 0;
        std::vector<std::optional<std::size_t>> merged_index;  // For each of its findings; absent if dropped.
    };

    void read_entries(const std::string& stem, Progress& progress, std::vector<Finding>& news);

    std::string folder_;
    std::map<std::string, Progress> records_;  // By path, less the suffix.
    Report report_;
};

}  // namespace launchcheck
