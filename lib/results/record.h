#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "json/record_line.h"
#include "results/counts.h"

namespace launchcheck {

// This process, with the rank and the job that its launcher's variables give it. `run` is left empty.
RecordHeader header_of_this_process();

// Whether a launcher has started this process as one of several, and would end the others if it failed.
bool is_rank_of_launcher();

std::uint64_t microseconds_now();

// What a watched process leaves behind: NAME.counts, which it keeps mapped, and NAME.jsonl, to which it appends each
// finding as it first happens. Neither needs an orderly exit, so a crash or `kill -9` loses nothing. NAME.last is
// there only while the process waits long for the GPU, and holds one more line.

inline constexpr std::string_view record_prefix = "launchcheck-";
inline constexpr std::string_view counts_suffix = ".counts";
inline constexpr std::string_view lines_suffix = ".jsonl";
inline constexpr std::string_view last_words_suffix = ".last";

// The process id is not enough: it survives exec, and repeats among containers.
std::string record_name(const RecordHeader& header);

// The writing side. Its functions throw InputError.
class Record {
public:
    Record(const std::string& folder, const RecordHeader& header);

    // Its path, less the suffix.
    const std::string& stem() const { return stem_; }
    Counts& counts() const { return *counts_; }
    void append(const RecordLine& line);
    void set_last_words(const std::optional<Finding>& finding) const;  // It never throws for a file.

private:
    std::string stem_;
    Counts* counts_;
    bool is_line_open_ = false;  // After a write that failed part of the way.
};

// Those of a record that exists. The mapping is never undone, since a launch may come at any point of an exit.
Counts& map_counts(const std::string& stem);

}  // namespace launchcheck
