// The text of the lines that a finding points to. It is read when the finding is made and travels with it, so a saved
// report keeps showing the code as it was, and reading one opens no other file.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/finding.h"

namespace launchcheck {

// Without its indentation, and cut after 100 characters. Empty if `content` has no such line.
std::string line_of(std::string_view content, std::uint32_t number);

// By its ending.
bool is_source_file(std::string_view path);

// Gives each place that the finding shows its `source`, unless the file may have changed since its code was built.
// A binary may name any file, so only source files are read.
void quote_source(Finding& finding, const SourceTimes& times = {});

void remove_quotes(Finding& finding);

}  // namespace launchcheck
