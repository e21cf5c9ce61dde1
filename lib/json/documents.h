// All that is written as JSON: records, reports, profiles, and the answers of `explain` and `inspect`. The readers of
// reports and profiles throw InputError.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/answers.h"
#include "model/device.h"
#include "model/report.h"

namespace launchcheck {

// The lines of a process's record, as docs/jobs.md has them.
inline constexpr unsigned record_version = 3;

// A record's first line, which comes once more if the process gets its rank later.
struct RecordHeader {
    Origin origin;
    std::string job;            // As its launcher or LAUNCHCHECK_JOB knows it. May be empty.
    bool job_is_named = false;  // By LAUNCHCHECK_JOB.
    std::string run;            // The same for all processes of one command.
    bool is_runs_own = false;   // The record is of `launchcheck run` itself.
    std::uint64_t started = 0;  // In microseconds since 1970.
    std::uint32_t node = 0;     // Its machine's number, where its rank counts only within that machine.
};

// A slot is the place of its count among the record's counts.
struct RecordedFinding {
    std::size_t slot = 0;
    Finding finding;
};

// Replaces an earlier line with the same slot.
struct RecordedStats {
    std::size_t slot = 0;
    KernelStats stats;
};

struct RecordedBlindSpot {
    std::string text;
};

// A kernel has a further line whenever its result changes.
struct RecordedCoverage {
    KernelCoverage entry;
};

struct RecordedProvider {
    std::string name;
};

struct RecordedEnd {
    std::optional<Ending> ending;
    std::uint64_t ended = 0;
};

using RecordLine = std::variant<RecordHeader, RecordedFinding, RecordedStats, RecordedBlindSpot, RecordedCoverage,
                                RecordedProvider, RecordedEnd>;

std::string to_json_line(const RecordLine& line);

// Nothing for a line that is damaged. Throws InputError for the header of a later version.
std::optional<RecordLine> from_json_line(std::string_view source);

inline constexpr unsigned schema_version = 1;

// Changes the path of each source file and module on its way into or out of a document.
using PathMap = std::function<std::string(const std::string&)>;

std::string to_json(const Report& report, const PathMap& paths = {});
// A saved report of this or any earlier release.
Report report_from_json(std::string_view source, const PathMap& paths = {});

std::string to_json(const std::vector<DeviceSheet>& sheets);
std::vector<DeviceSheet> read_profile(std::string_view source);

std::string to_json(const Explained& explained);
std::string to_json(const Inspection& inspection, const PathMap& paths);

}  // namespace launchcheck
