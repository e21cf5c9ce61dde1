// The options that every command has.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "commands.h"
#include "report/destination.h"
#include "report/formats.h"
#include "report/gate.h"
#include "report/suppressions.h"

namespace launchcheck {

struct Reporting {
    std::vector<Destination> destinations;
    Gate gate;
    Setting setting;
    std::optional<Suppressions> suppressions;
};

Reporting parse_reporting(const ReportOptions& options);

// The same, for a command whose answer has no form but text and JSON.
Reporting parse_plain_reporting(const ReportOptions& options);

// Is told the format, and whether to use colour.
using Render = std::function<std::string(Format, bool)>;

// Writes a command's answer to each destination; the terminal is `terminal`. One that fails does not cost the others,
// and is then thrown as an InputError.
void deliver(const std::vector<Destination>& destinations, int terminal, const Render& render);

// To stdout. Returns the exit status.
int deliver_report(Report report, const Reporting& reporting);

}  // namespace launchcheck
