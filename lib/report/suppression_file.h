// The text of a suppressions file, as docs/suppressions.md describes it.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/explained.h"
#include "report/suppressions.h"

namespace launchcheck {

// These throw an InputError that names the file and the line.
std::vector<Suppression> parse_suppressions(std::string_view source, const std::string& file,
                                            std::span<const RuleSummary> rules);
Suppressions load_suppressions(const std::string& file, std::span<const RuleSummary> rules, const SourceRoot& root);

std::string suppressions_heading();
std::string to_text(const Suppression& suppression);

}  // namespace launchcheck
