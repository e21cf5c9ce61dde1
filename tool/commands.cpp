#include "commands.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "process/output.h"

namespace launchcheck {

Settings parse_plain_settings(const TypedOptions& typed) {
    if (const auto formats = typed.find("--format"); formats != typed.end()) {
        for (const auto& word : formats->second) {
            if (word != "text" && word != "json")
                throw InputError{format("--format takes text|json for this command, not '{}'", word)};
        }
    }
    return parse_settings(typed);
}

void deliver(const Settings& settings, int terminal, const RenderAnswer& render) {
    auto backdrop = settings.backdrop();
    std::vector<std::string> failures;
    for (const auto& [printer, path] : settings.destinations) {
        backdrop.colour = path.empty() && wants_colour(terminal);
        try {
            if (!path.empty()) {
                write_output(path, render(*printer, backdrop));
            } else if (terminal == STDERR_FILENO) {
                write_to_stderr(render(*printer, backdrop));
            } else if (!write_all(terminal, render(*printer, backdrop)) && errno != EPIPE) {
                failures.push_back(format("cannot write the report: {}", std::strerror(errno)));
            }
        } catch (const InputError& error) {
            failures.emplace_back(error.what());
        }
    }
    if (!failures.empty()) throw InputError{joined(failures, "; ")};
}

int deliver_report(Report report, const Settings& settings) {
    apply_requirements(report, settings.gate);
    if (!settings.quotes_source) std::ranges::for_each(report.findings, remove_quotes);
    deliver(settings, STDOUT_FILENO,
            [&](const Format& printer, const Backdrop& backdrop) { return printer.render(report, backdrop); });
    return fails(report, settings.gate.fail_on) ? exit_status::findings : exit_status::clean;
}

}  // namespace launchcheck
