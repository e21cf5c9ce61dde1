#pragma once

#include <string>
#include <vector>

#include "model/finding.h"
#include "report/paths.h"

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

// A file of them, and which have been of use.
class Suppressions {
public:
    Suppressions(std::string file, std::vector<Suppression> entries, SourceRoot root)
        : file_{std::move(file)}, entries_{std::move(entries)}, used_(entries_.size()), root_{std::move(root)} {}

    // That of the first entry that fits, or nothing.
    std::string reason_for(const Finding& finding);

    // A line for each.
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
