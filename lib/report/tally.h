#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "model/report.h"
#include "report/choices.h"

namespace launchcheck {

// Bounds what a program that is wrong in ever new ways costs in memory and output.
inline constexpr std::size_t max_findings = 1000;

// One rule, kernel and location, with either the same numbers or the same callers. So a loop that grows a bad size is
// one mistake, and a wrapper that is handed two different bad sizes from two places is two.
bool same_mistake(const Finding& a, const Finding& b);

struct Tallied {
    std::size_t index = 0;  // In the report's findings.
    bool is_new = false;
};

// Adds a finding, or its count to an earlier one of the same mistake. Nothing, if the report is full.
std::optional<Tallied> tally(Report& report, const Finding& finding);

// False if the report had it already.
bool add_blind_spot(Report& report, const std::string& blind_spot);

// Distinct findings, not their repeats.
std::uint64_t count_of(const Report& report, Severity severity);

bool fails(const Report& report, FailOn threshold);

}  // namespace launchcheck
