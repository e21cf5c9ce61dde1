#include "reporting.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "report/output.h"
#include "report/terminal.h"
#include "values.h"

namespace launchcheck {

Reporting parse_reporting(const ReportOptions& options) {
    const auto output = options.output.value_or("");
    return {format_for(parse_choice<Format>("--format", options.format), output), output,
            parse_choice<FailOn>("--fail-on", options.fail_on).value_or(FailOn::error)};
}

void deliver(const Reporting& reporting, const std::function<std::string(bool)>& render) {
    if (!reporting.output.empty()) return replace_file(reporting.output, render(false));
    if (!write_all(STDOUT_FILENO, render(wants_colour(STDOUT_FILENO))) && errno != EPIPE) {
        throw InputError{text("cannot write the report: {}", std::strerror(errno))};
    }
}

}  // namespace launchcheck
