#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/finding.h"
#include "results/source.h"

namespace launchcheck {

// Findings that a team knows of and accepts. An empty pattern fits any.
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
    SourceRoot root_;
};

// An entry that fits this mistake wherever it moves to within its file.
Suppression suppression_for(const Finding& finding, const SourceRoot& root, std::string reason);

}  // namespace launchcheck
