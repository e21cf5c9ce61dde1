// What a watched process leaves behind, and how it is read. A process keeps NAME.counts mapped, and appends each
// finding to NAME.jsonl as it first happens. Neither needs an orderly exit, so a crash or `kill -9` loses nothing.
// NAME.last is there only while the process waits long for the GPU, and holds one more line.

#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "json/documents.h"
#include "results/counts.h"

namespace launchcheck {

// This process, with the rank and the job that its launcher's variables give it. `run` is left empty.
RecordHeader header_of_this_process();

// Whether a launcher has started this process as one of several, and would end the others if it failed.
bool is_rank_of_launcher();

std::uint64_t microseconds_now();

inline constexpr std::string_view counts_suffix = ".counts";
inline constexpr std::string_view lines_suffix = ".jsonl";
inline constexpr std::string_view last_words_suffix = ".last";

// The process id is not enough: it survives exec, and repeats among containers.
std::string record_name(const RecordHeader& header);

// Writes a record. Its functions throw InputError.
class Record {
public:
    Record(const std::string& folder, const RecordHeader& header);

    // Its path, less the suffix.
    const std::string& stem() const { return stem_; }
    Counts& counts() const { return *counts_; }
    void append(const RecordLine& line);
    void set_last_words(const std::optional<Finding>& finding) const;  // Replaces NAME.last, and ignores a failure.

private:
    std::string stem_;
    Counts* counts_;
    bool is_line_open_ = false;  // After a write that failed part of the way.
};

// The counts of a record that exists. The mapping is never undone, since a launch may come at any point of an exit.
Counts& map_counts(const std::string& stem);

bool is_record(const std::filesystem::path& path);

// The .jsonl files of the records in a folder and below it, by name. A folder that cannot be read sets `error`.
std::vector<std::string> records_in(const std::string& folder, std::error_code& error);

// What it takes to tell which job a record belongs to.
struct RecordLabel {
    std::string path;
    RecordHeader header;
    std::optional<std::uint64_t> ended;  // Only `run` notes that.
};

// Throws InputError. There is no label if the process ended before it wrote its first line.
std::optional<RecordLabel> read_label(const std::string& path);

// The finding in NAME.last: what to report if the process ended now.
std::optional<Finding> last_words_of(const std::string& path);

// Throws InputError. A damaged line becomes a blind spot.
Report read_record(const std::string& path);

// Follows the records in a folder while processes write them.
class RecordTail {
public:
    explicit RecordTail(std::string folder) : folder_{std::move(folder)} {}

    // The findings that were appended since the last call.
    std::vector<Finding> new_findings();

private:
    std::string folder_;
    std::map<std::string, std::uint64_t> offsets_;
};

}  // namespace launchcheck
