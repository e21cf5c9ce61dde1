// The text of a suppressions file, as docs/suppressions.md describes it.

#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/explained.h"
#include "results/suppressions.h"

namespace launchcheck {

// These throw an InputError that names the file and the line.
std::vector<Suppression> parse_suppressions(std::string_view source, const std::string& file,
                                            std::span<const RuleSummary> rules);
Suppressions load_suppressions(const std::string& file, std::span<const RuleSummary> rules, const SourceRoot& root);

// Appends entries that `to_text` gave, so that what people wrote stays, and returns all that the file then holds. It
// writes nothing if the file could not be read afterwards.
Suppressions append_suppressions(const std::string& file, const std::set<std::string>& entries,
                                 std::span<const RuleSummary> rules, const SourceRoot& root);

std::string to_text(const Suppression& suppression);

}  // namespace launchcheck
