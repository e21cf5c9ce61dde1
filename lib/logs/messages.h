// What libraries, frameworks and tools print in a log beside CUDA's error codes: messages, and a launch's numbers.

#include <optional>
#include <string>
#include <string_view>

#include "model/answers.h"
#include "model/finding.h"

namespace launchcheck {

// What a line of a log says that is no error code of CUDA's: a library's status, an Xid, or the message of a framework
// or a tool.
std::optional<ExplainedMessage> message_in(std::string_view line);

struct PrintedLaunch {
    std::string kernel;
    Launch launch;
};

// As XLA prints it when a launch fails.
std::optional<PrintedLaunch> launch_in(std::string_view line);

// A value and a limit from Triton's or CUDA.jl's own check, which name no CUDA error.
std::optional<Finding> breach_in(std::string_view line);

}  // namespace launchcheck
