#pragma once

#include <map>
#include <string>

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

}  // namespace launchcheck
