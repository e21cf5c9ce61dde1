#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "json/record_line.h"

namespace launchcheck {

bool is_record(const std::filesystem::path& path);

// The .jsonl files of the records in a folder and below it, by name. A folder that cannot be read sets `error`.
std::vector<std::string> records_in(const std::string& folder, std::error_code& error);

// What it takes to tell which job a record belongs to.
struct RecordLabel {
    std::string path;
    RecordHeader header;
    std::optional<std::uint64_t> ended;  // Only `run` notes that.
};

// These throw InputError. There is no label if the process ended before it wrote its first line.
std::optional<RecordLabel> read_label(const std::string& path);

// What a process had to say if it ended now.
std::optional<Finding> last_words_of(const std::string& path);

// What is damaged in it becomes a blind spot.
Report read_record(const std::string& path);

// Follows the records in a folder while processes write them.
class RecordTail {
public:
    explicit RecordTail(std::string folder) : folder_{std::move(folder)} {}

    // Those that were appended since the last call.
    std::vector<Finding> new_findings();

private:
    std::string folder_;
    std::map<std::string, std::uint64_t> offsets_;
};

}  // namespace launchcheck
