#include <unistd.h>

#include <cstdlib>

#include "child.h"
#include "commands.h"
#include "driver/core_dumps.h"
#include "driver/driver.h"
#include "dumps.h"
#include "preload.h"
#include "report/output.h"
#include "report/record_folder.h"
#include "report/tally.h"
#include "report/terminal.h"
#include "report/text_report.h"
#include "reporting.h"
#include "values.h"

namespace launchcheck {
namespace {

// The options that act inside the program reach it as variables.
void export_options(const RunOptions& options) {
    parse_choice<OnError>("--on-error", options.on_error);
    parse_choice<CuptiUse>("--cupti", options.cupti);
    parse_choice<Faults>("--faults", options.faults);
    if (options.faults) setenv(variable::faults, options.faults->c_str(), 1);
    parse_choice<DryRuns>("--dry-run", options.dry_run);
    if (options.dry_run) setenv(variable::dry_run, options.dry_run->c_str(), 1);
    if (options.on_error) setenv(variable::on_error, options.on_error->c_str(), 1);
    if (options.cupti) setenv(variable::cupti, options.cupti->c_str(), 1);
    if (const auto& path = options.cupti_path) {
        if (!std::filesystem::exists(*path)) throw InputError{text("--cupti-path: there is no {}", *path)};
        setenv(variable::cupti_path, std::filesystem::absolute(*path).c_str(), 1);
    }
}

std::string why_nothing_was_seen() {
    return Driver::is_installed() ? "no process called CUDA with the library preloaded"
                                  : "no CUDA driver (libcuda.so.1) was found, so no kernel could be launched";
}

// Findings print as the program makes them, each once however many of its processes do.
Report watch_program(const RunOptions& options, bool as_text) {
    constexpr std::chrono::milliseconds poll_interval{50};
    const auto& command = options.command;
    const Preload preload;
    if (parse_choice<Faults>("--faults", options.faults) == Faults::dump) arm_core_dump(preload.records());
    const auto obstacle = preload_obstacle(command.front());
    RecordFolder records{preload.records()};
    Child child{command};
    std::optional<Ending> ending;
    while (!ending) {
        ending = child.wait_for(poll_interval);
        for (const auto& finding : records.poll()) {
            if (as_text) write_all(STDERR_FILENO, finding_text(finding, wants_colour(STDERR_FILENO)));
        }
    }
    auto report = records.merged();
    report.ending = ending;
    for (const auto& finding : collect_dumps(preload.records(), report)) {
        if (as_text) write_all(STDERR_FILENO, finding_text(finding, wants_colour(STDERR_FILENO)));
    }
    if (obstacle || records.empty()) add_blind_spot(report, obstacle ? *obstacle : why_nothing_was_seen());
    return report;
}

int run_and_report(const RunOptions& options, const Reporting& reporting) {
    const bool as_text = prints_text(reporting.format, reporting.output);
    const auto report = watch_program(options, as_text);
    write_all(STDERR_FILENO,
              as_text ? summary_text(report, wants_colour(STDERR_FILENO)) : rendered(report, reporting.format, false));
    if (!reporting.output.empty()) replace_file(reporting.output, rendered(report, reporting.format, false));

    constexpr int by_signal = 128;  // As a shell reports it.
    if (report.ending->number != 0) return report.ending->number + (report.ending->by_signal ? by_signal : 0);
    return fails(report, reporting.fail_on) ? exit_status::findings : exit_status::clean;
}

}  // namespace

int run_command(const RunOptions& options) {
    const auto reporting = parse_reporting(options.report);
    export_options(options);
    if (options.command.empty()) throw InputError{"run needs a program, as in: launchcheck run ./app"};
    // Better to learn of a bad path now than after a long run. Nor may an earlier run's report pass for this one's.
    if (!reporting.output.empty()) replace_file(reporting.output, "");
    try {
        return run_and_report(options, reporting);
    } catch (const ExecError& error) {
        complain(text("cannot run {}: {}", options.command.front(), error.code().message()));
        return error.code().value() == ENOENT ? exit_status::not_found : exit_status::cannot_execute;
    } catch (const std::exception& error) {
        complain(error.what());
        return exit_status::run_failed;
    }
}

}  // namespace launchcheck
