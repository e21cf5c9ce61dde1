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

// Finds the few entries that may fit a finding, among any number of them. A word that stands in a pattern with no
// wildcard beside it must be a word of any text that fits. So each entry is filed under the rarest such word of its
// kernel, and then under that of its path.
class SuppressionIndex {
public:
    explicit SuppressionIndex(std::vector<Suppression> entries);
    SuppressionIndex(const SuppressionIndex&) = delete;
    SuppressionIndex& operator=(const SuppressionIndex&) = delete;

    const std::vector<Suppression>& entries() const { return entries_; }

    // As positions in `entries`, in their order.
    std::vector<std::size_t> candidates(std::span<const std::string> names, std::span<const std::string> paths) const;

private:
    template <class Value>
    using ByWord = std::unordered_map<std::string_view, Value>;  // The empty word is for patterns that have none.

    std::vector<Suppression> entries_;
    ByWord<ByWord<std::vector<std::size_t>>> filed_;
};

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
