#pragma once

#include <string_view>
#include <vector>

#include "errors/errors.h"
#include "model/answers.h"

namespace launchcheck {

struct Mention {
    const ErrorCode* error = nullptr;
    bool by_old_number = false;  // Known only by the number that it had up to CUDA 10.0.
    bool ambiguous = false;      // Known only by a number that has meant two things.
};

// Whether a line may hold an error or a message at all. Most lines of a log fail this quickly.
bool is_worth_reading(std::string_view lower_case_line);

// The CUDA errors in a line of a log. A name is trusted over CUDA's text, and that over a number, since the numbers
// changed with CUDA 10.1 and libraries print codes of their own.
std::vector<Mention> errors_in(std::string_view line);

// The error whose text a terminal or a mail has broken between two lines.
const ErrorCode* error_across(std::string_view first, std::string_view second);

ExplainedError explained(const Mention& mention);

// Each meaning that a number has had. Throws InputError if it has had none.
Explained explain_number(int number);

// The error that has just this text, in any letter case.
const ErrorCode* error_with_text(std::string_view text);

}  // namespace launchcheck
