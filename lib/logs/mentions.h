// Finds CUDA's errors in the lines of a log.

#pragma once

#include <string_view>
#include <vector>

#include "logs/recogniser.h"

namespace launchcheck {

// A name is trusted over CUDA's text, and that over a number, since the numbers changed with CUDA 10.1 and libraries
// print codes of their own.
std::vector<Recogniser> error_recognisers();

// The error whose text a terminal or a mail has broken between two lines.
const ErrorCode* error_across(std::string_view first, std::string_view second);

ExplainedError explained(const Mention& mention);

// Each meaning that a number has had. Throws InputError if it has had none.
Explained explain_number(int number);

// The error that has just this text, in any letter case.
const ErrorCode* error_with_text(std::string_view text);

}  // namespace launchcheck
