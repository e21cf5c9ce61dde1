#pragma once

// The options that every command has.

#include <functional>
#include <string>

#include "commands.h"
#include "report/choices.h"

namespace launchcheck {

struct Reporting {
    Format format = Format::text;
    std::string output;
    FailOn fail_on = FailOn::error;
};

Reporting parse_reporting(const ReportOptions& options);

// Writes a command's answer to --output, or else to stdout. `render` is told whether to use colour.
void deliver(const Reporting& reporting, const std::function<std::string(bool)>& render);

}  // namespace launchcheck
