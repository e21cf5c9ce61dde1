// A report in each format.

#pragma once

#include <string>
#include <vector>

#include "model/explained.h"
#include "model/report.h"
#include "report/choices.h"
#include "report/paths.h"

namespace launchcheck {

// What a format may need beside the report.
struct Setting {
    SourceRoot root;
    std::vector<RuleSummary> rules;
    FailOn fail_on = FailOn::error;
};

std::string rendered(const Report& report, Format format, const Setting& setting, bool colour = false);

std::string to_sarif(const Report& report, const Setting& setting);
std::string to_junit(const Report& report, const Setting& setting);
std::string to_github(const Report& report, const Setting& setting);

}  // namespace launchcheck
