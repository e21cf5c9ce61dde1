// Each command's options as they were typed, and how it delivers its answer. A command returns its exit status, and
// throws InputError for bad input.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "settings/settings.h"

namespace launchcheck {

namespace exit_status {
inline constexpr int clean = 0;
inline constexpr int findings = 1;
inline constexpr int bad_input = 2;
// As for env(1).
inline constexpr int run_failed = 125;
inline constexpr int cannot_execute = 126;
inline constexpr int not_found = 127;
}  // namespace exit_status

using Typed = std::optional<std::string>;

struct RunOptions {
    TypedOptions common;
    std::vector<std::string> command;
};

struct MergeCommandOptions {
    TypedOptions common;
    std::vector<std::string> paths;
    bool all_jobs = false;
    Typed write_suppressions;
    Typed reason;
};

struct CheckOptions {
    TypedOptions common;
    Typed saved_launch;  // In place of all the rest.
    Typed device;
    Typed grid;
    Typed block;
    Typed shared;
    Typed max_dynamic_shared;
    Typed cluster;
    bool non_portable_cluster = false;
    bool cooperative = false;
    Typed multiprocessors;
    Typed binary;
    Typed kernel;
    Typed arguments;
    Typed registers;
    Typed static_shared;
};

struct DeviceOptions {
    TypedOptions common;
    std::vector<std::string> devices;
};

struct ProbeOptions {
    TypedOptions common;
    std::string device = "0";
    std::vector<std::string> only;
};

struct ExplainOptions {
    TypedOptions common;
    Typed device;
    std::vector<std::string> words;
};

struct InspectOptions {
    TypedOptions common;
    std::vector<std::string> files;
    std::vector<std::string> devices;
    Typed kernel;
};

int inspect_command(const InspectOptions& options);
int device_command(const DeviceOptions& options);
int probe_command(const ProbeOptions& options);
int explain_command(const ExplainOptions& options);
int run_command(const RunOptions& options);
int report_command(const MergeCommandOptions& options);
int check_command(const CheckOptions& options);

// What a DEVICE stands for: more than one GPU only for a file of several, unless FILE:N picks one.
std::vector<DeviceSheet> chosen_sheets(const std::string& typed);

// For a command that judges launches on one GPU.
Device chosen_device(const std::string& typed);

// For a command whose answer has no form but text and JSON.
Settings parse_plain_settings(const TypedOptions& typed);

using RenderAnswer = std::function<std::string(const Format&, const Backdrop&)>;

// Writes an answer to each destination; the terminal is `terminal`. One that fails does not cost the others, and is
// then thrown as an InputError.
void deliver(const Settings& settings, int terminal, const RenderAnswer& render);

// To stdout. Returns the exit status.
int deliver_report(Report report, const Settings& settings);

}  // namespace launchcheck
