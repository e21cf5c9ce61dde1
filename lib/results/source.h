// The source files that findings point to: their paths in a report, and quotes of their lines. A quote is read when the
// finding is made and travels with it. So a saved report shows the code as it was, and reading one opens no other file.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "json/documents.h"
#include "model/finding.h"

namespace launchcheck {

// Relative to the working directory, if the file lies in or below it.
std::string display_path(const std::string& path);

// The folder to which paths are relative in every format but text, and in suppressions.
class SourceRoot {
public:
    // With no `chosen` folder, it is the repository around the working directory, or else that directory.
    SourceRoot() : SourceRoot{""} {}
    explicit SourceRoot(const std::string& chosen);

    const std::string& folder() const { return folder_; }

    // A path that lies elsewhere stays whole. This is not for several threads at once.
    std::string relative(const std::string& path) const;
    Finding relative(Finding finding) const;

    // For a document that is written, and for one that is read back.
    PathMap to_relative() const;
    PathMap to_whole() const;

private:
    std::string folder_;  // It ends in a slash.
    mutable std::map<std::string, std::string> resolved_;
};

// Where to pin a finding whose paths are relative: its first line in the repository, or else its location, or null.
const Frame* anchor_of(const Finding& finding);

// A line without its indentation, and cut after 100 characters. Empty if `content` has no such line.
std::string line_of(std::string_view content, std::uint32_t number);

// By its ending.
bool is_source_file(std::string_view path);

// Gives each place that the finding shows its `source`, unless the file may have changed since its code was built.
// A binary may name any file, so only source files are read.
void quote_source(Finding& finding, const SourceTimes& times = {});

void remove_quotes(Finding& finding);

}  // namespace launchcheck
