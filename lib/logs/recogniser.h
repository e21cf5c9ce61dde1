// What a line of a log can say, and the pieces that each recognise one thing that it says.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "errors/errors.h"
#include "logs/lines.h"
#include "model/answers.h"
#include "model/finding.h"

namespace launchcheck {

struct Mention {
    const ErrorCode* error = nullptr;
    bool by_old_number = false;  // Known only by the number that it had up to CUDA 10.0.
    bool ambiguous = false;      // Known only by a number that has meant two things.
};

using MessageNotes = std::vector<std::string>;

// A library's status, an Xid, or the message of a framework or a tool.
struct LoggedMessage {
    ExplainedMessage explained;
    // What the numbers in its line say. It takes the line in lower case. Only a message's first line needs this.
    MessageNotes (*notes)(std::string_view line) = nullptr;
    bool is_detail = false;  // The line goes on with a message that has begun before, and so does not count again.
};

struct PrintedLaunch {
    std::string kernel;
    Launch launch;
};

struct LineContents {
    std::vector<Mention> errors;
    const ErrorCode* wrapped_error = nullptr;  // Its text began on the line before.
    std::optional<LoggedMessage> message;
    std::optional<PrintedLaunch> launch;  // As XLA prints it when a launch fails.
    std::vector<Finding> findings;        // From Triton's or CUDA.jl's own check, which name no CUDA error.
};

struct Recogniser {
    std::string pattern;  // For a PatternSearch. `read` is given only the lines that may match it.
    std::function<void(const LogLine&, LineContents&)> read;
};

// In a list of these two kinds, the first that finds something in a line counts.
template <class Find>
Recogniser of_errors(std::string pattern, Find find) {
    return {std::move(pattern), [find](const LogLine& line, LineContents& contents) {
                if (contents.errors.empty()) contents.errors = find(line);
            }};
}

template <class Find>
Recogniser of_message(std::string pattern, Find find) {
    return {std::move(pattern), [find](const LogLine& line, LineContents& contents) {
                if (contents.message) return;
                if (auto message = find(line)) contents.message = LoggedMessage{std::move(*message)};
            }};
}

}  // namespace launchcheck
