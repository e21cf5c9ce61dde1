#pragma once

#include <string>

#include "model/report.h"

namespace launchcheck {

// A finding as it first happens; the summary tells of its repeats.
std::string finding_text(const Finding& finding, bool colour);

// All that follows the findings.
std::string summary_text(const Report& report, bool colour);

std::string report_text(const Report& report, bool colour);

}  // namespace launchcheck
