#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/finding.h"
#include "results/paths.h"
#include "results/suppression_index.h"

namespace launchcheck {

// A file of them, and which have been of use.
class Suppressions {
public:
    Suppressions(std::string file, std::vector<Suppression> entries, SourceRoot root);

    // That of the first entry that fits, or nothing.
    std::string reason_for(const Finding& finding);

    // A line for each.
    std::vector<std::string> unused() const;

private:
    std::string file_;
    std::shared_ptr<const SuppressionIndex> index_;
    std::vector<bool> used_;
    SourceRoot root_;
};

// An entry that fits this mistake wherever it moves to within its file.
Suppression suppression_for(const Finding& finding, const SourceRoot& root, std::string reason);

}  // namespace launchcheck
