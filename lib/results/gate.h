// Whether a report fails its job.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/report.h"

namespace launchcheck {

enum class FailOn : std::uint8_t { error, warning, never };

struct Gate {
    FailOn fail_on = FailOn::error;
    bool require_launches = false;
    bool require_no_blind_spots = false;
    bool require_checked = false;
    std::optional<std::uint32_t> expect_ranks;
};

// Adds an unmet requirement, unless the report has it already.
void add_unmet(Report& report, const std::string& unmet);

// Adds the requirements that the report does not meet.
void apply_requirements(Report& report, const Gate& gate);

bool fails(Severity severity, FailOn threshold);
bool dropped_a_failure(const Totals& totals, FailOn threshold);
bool fails(const Report& report, FailOn threshold);

}  // namespace launchcheck
