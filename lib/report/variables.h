// The variables that configure the preloaded library. `launchcheck run` reads them too, and sets them from its options.

#pragma once

#include <cstdlib>
#include <string>

namespace launchcheck {

namespace variable {
inline constexpr const char* on_error = "LAUNCHCHECK_ON_ERROR";
inline constexpr const char* fail_on = "LAUNCHCHECK_FAIL_ON";
inline constexpr const char* require_launches = "LAUNCHCHECK_REQUIRE_LAUNCHES";
inline constexpr const char* require_coverage = "LAUNCHCHECK_REQUIRE_COVERAGE";
inline constexpr const char* suppressions = "LAUNCHCHECK_SUPPRESSIONS";
inline constexpr const char* source_root = "LAUNCHCHECK_SOURCE_ROOT";
inline constexpr const char* format = "LAUNCHCHECK_FORMAT";
inline constexpr const char* output = "LAUNCHCHECK_OUTPUT";
inline constexpr const char* output_dir = "LAUNCHCHECK_OUTPUT_DIR";
inline constexpr const char* job = "LAUNCHCHECK_JOB";
inline constexpr const char* quiet = "LAUNCHCHECK_QUIET";
inline constexpr const char* stats = "LAUNCHCHECK_STATS";
inline constexpr const char* also_on = "LAUNCHCHECK_ALSO_ON";
inline constexpr const char* faults = "LAUNCHCHECK_FAULTS";
inline constexpr const char* dry_run = "LAUNCHCHECK_DRY_RUN";
inline constexpr const char* cupti = "LAUNCHCHECK_CUPTI";
inline constexpr const char* cupti_path = "LAUNCHCHECK_CUPTI_PATH";

// Set by `run` alone: the folder for its processes' records, and its own record.
inline constexpr const char* records = "LAUNCHCHECK_INTERNAL_RECORDS";
inline constexpr const char* run = "LAUNCHCHECK_INTERNAL_RUN";
}  // namespace variable

// Empty if it is not set.
inline std::string value_of(const char* variable) {
    const char* value = std::getenv(variable);
    return value ? value : "";
}

}  // namespace launchcheck
