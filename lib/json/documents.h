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

// Each `run` makes a folder, in which it and each process that calls CUDA keep files named launchcheck-HOST-PID-TIME:
//
// - .jsonl is the record, of up to 256 MiB. After its header comes a line for each new finding, blind spot and provider
//   of kernels, and for each change of statistics or of a kernel's coverage. A line of coverage counts only the
//   launches since that kernel's last line. A line that is damaged or cut short is a blind spot.
// - .counts is described in results/counts.h. It stays mapped, so on a network file system it may lag.
// - .last has a kernel-hang note in the record's form, while the process is in a long wait for the GPU.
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
