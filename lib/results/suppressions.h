// Findings that a team knows of and accepts, and the file that lists them.

#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/answers.h"
#include "model/finding.h"
#include "results/source.h"

namespace launchcheck {

// An empty pattern fits any.
struct Suppression {
    std::string rule;
    std::string kernel;
    std::string path;
    Severity severity = Severity::error;  // The highest that it covers.
    std::string reason;
    std::size_t line = 0;
};

// The entries of a suppressions file, and which of them have suppressed a finding.
class Suppressions {
public:
    Suppressions(std::string file, std::vector<Suppression> entries, SourceRoot root);

    // The reason of the first entry that fits. Empty if none does.
    std::string reason_for(const Finding& finding);

    // A line for each entry that has fitted no finding.
    std::vector<std::string> unused() const;

private:
    std::string file_;
    std::vector<Suppression> entries_;
    std::vector<bool> used_;
    // The entries' indices by their kernel's name. Those with a wildcard or no kernel are under "".
    std::map<std::string, std::vector<std::size_t>> by_kernel_;
    SourceRoot root_;
};

// An entry that fits this mistake wherever it moves to within its file.
Suppression suppression_for(const Finding& finding, const SourceRoot& root, std::string reason);

// The two readers throw an InputError that names the file and the line.
std::vector<Suppression> parse_suppressions(std::string_view source, const std::string& file,
                                            std::span<const RuleSummary> rules);
Suppressions load_suppressions(const std::string& file, std::span<const RuleSummary> rules, const SourceRoot& root);

// Appends entries that `to_text` gave, so that what people wrote stays, and returns all that the file then holds. It
// writes nothing if the file could not be read afterwards.
Suppressions append_suppressions(const std::string& file, const std::set<std::string>& entries,
                                 std::span<const RuleSummary> rules, const SourceRoot& root);

std::string to_text(const Suppression& suppression);

}  // namespace launchcheck
