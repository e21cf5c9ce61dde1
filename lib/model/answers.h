// What `launchcheck explain` and `launchcheck inspect` answer. The views are of the built-in tables.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/finding.h"
#include "model/kernel.h"
#include "model/target.h"

namespace launchcheck {

struct Cause {
    std::string_view text;
    std::string_view rule;  // Empty where no rule finds it.
};

// Where a log has an error.
struct Occurrences {
    std::uint64_t count = 0;
    std::uint64_t first_line = 0;
    std::string excerpt;
};

struct ExplainedError {
    int code = 0;
    std::string_view name;
    std::string_view runtime_name;
    std::string_view cuda_text;
    std::string_view meaning;
    std::optional<int> old_code;
    bool context_lost = false;
    std::vector<Cause> causes;
    std::string_view next_command;

    // For an error that is known only by a bare number.
    bool by_old_number = false;
    bool ambiguous = false;
    std::optional<Occurrences> occurrences;
};

// What a library, a framework or a tool says around CUDA.
struct ExplainedMessage {
    std::string_view source;
    std::string name;
    std::string_view meaning;
    std::string_view next_command;
    bool may_follow_fault = false;  // A library may give it only because an earlier kernel lost the context.
    bool is_fault = false;          // It reports such a kernel.
    std::vector<std::string> notes;
    std::optional<Occurrences> occurrences;
};

struct RuleSummary {
    std::string_view id;
    Severity severity = Severity::error;
    std::string summary;
    std::vector<std::string> example;  // Its lines. Each begins with "-" if it is wrong, "+" if it mends, or a space.
    std::vector<std::string> details;  // Paragraphs.
};

struct Explained {
    std::vector<ExplainedError> errors;
    std::vector<ExplainedMessage> messages;
    std::vector<RuleSummary> rules;
    std::vector<Finding> findings;  // On launches whose numbers a log gives.
};

enum class Runs : std::uint8_t { natively, by_jit, not_at_all, unknown };
constexpr auto names_for(Runs /*type*/) { return std::array{"native", "jit", "no", "unknown"}; }

// Whether a file's code runs on one GPU.
struct DeviceSupport {
    std::string device;
    Runs runs = Runs::not_at_all;
    std::uint32_t modules = 0;           // The modules with kernels.
    std::uint32_t modules_left_out = 0;  // How many of them have no code for this GPU.
};

struct ListedKernel {
    Kernel kernel;
    Target target;
    std::optional<std::uint32_t> largest_block;  // In threads.
};

struct InspectedFile {
    std::string path;
    Holdings holdings;
    std::vector<DeviceSupport> devices;
    std::optional<std::vector<ListedKernel>> kernels;  // Absent if they were not asked for.
};

struct Inspection {
    std::vector<InspectedFile> files;
    std::vector<Finding> findings;
    std::vector<std::string> blind_spots;
    std::vector<std::string> unmet;  // As in a report.
};

}  // namespace launchcheck
