#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "child.h"
#include "commands.h"
#include "devices/stored_device.h"
#include "driver/core_dumps.h"
#include "driver/driver.h"
#include "dumps.h"
#include "preload.h"
#include "records/launcher.h"
#include "records/merging.h"
#include "records/record_reading.h"
#include "report/output.h"
#include "report/terminal.h"
#include "report/text_report.h"
#include "report/variables.h"
#include "reporting.h"
#include "run_folder.h"
#include "values.h"

namespace launchcheck {
namespace {

// The program may change its directory.
std::string from_anywhere(std::string_view device) {
    const auto file = device.substr(0, device.rfind(':'));
    const bool is_file = std::filesystem::is_regular_file(device) || std::filesystem::is_regular_file(file);
    return is_file ? std::filesystem::absolute(device).string() : std::string{device};
}

// The options that act inside the program reach it as variables.
void export_options(const RunOptions& options, const Reporting& reporting) {
    const auto set = [](const char* name, const Typed& value) {
        if (value) setenv(name, value->c_str(), 1);
    };
    parse_choice<OnError>("--on-error", options.on_error);
    parse_choice<CuptiUse>("--cupti", options.cupti);
    parse_choice<Faults>("--faults", options.faults);
    parse_choice<DryRuns>("--dry-run", options.dry_run);
    set(variable::on_error, options.on_error);
    set(variable::cupti, options.cupti);
    set(variable::faults, options.faults);
    set(variable::dry_run, options.dry_run);
    if (options.stats) set(variable::stats, "1");
    if (const auto& path = options.cupti_path) {
        if (!std::filesystem::exists(*path)) throw InputError{text("--cupti-path: there is no {}", *path)};
        set(variable::cupti_path, std::filesystem::absolute(*path));
    }
    if (const auto& file = options.report.suppressions) {
        if (!std::filesystem::is_regular_file(*file))
            throw InputError{text("{} is no plain file, and each process has to read it", *file)};
        set(variable::suppressions, std::filesystem::absolute(*file));
        set(variable::source_root, reporting.setting.root.folder());
    }
    if (options.also_on.empty()) return;
    const auto typed = joined(options.also_on, ",");
    stored_devices(typed);
    std::vector<std::string> devices;
    for (const auto device : split(typed, ',')) devices.push_back(from_anywhere(trimmed(device)));
    set(variable::also_on, joined(devices, ","));
}

std::string why_nothing_was_seen() {
    return Driver::is_installed() ? "no process called CUDA with the library preloaded"
                                  : "no CUDA driver (libcuda.so.1) was found, so no kernel could be launched";
}

// Prints findings as the program makes them, each once however many of its processes do.
class LiveText {
public:
    LiveText(bool is_on, const std::string& folder) : is_on_{is_on}, records_{folder} {}

    void print(const std::vector<Finding>& findings) {
        for (const auto& finding : findings) {
            if (is_on_ && !finding.is_suppressed() && printed_.add(finding).is_new)
                write_all(STDERR_FILENO, finding_text(finding, wants_colour(STDERR_FILENO)));
        }
    }

    void poll() {
        if (is_on_) print(records_.new_findings());
    }

private:
    bool is_on_;
    RecordTail records_;
    Tally printed_;
};

// What only `run` knows: how the program ended, its core dumps, and why nothing could be seen.
Report watch_program(const RunOptions& options, const Reporting& reporting, const RunFolder& folder, bool as_text) {
    constexpr std::chrono::milliseconds poll_interval{50};
    preload_library(folder.path());
    setenv(variable::records, folder.path().c_str(), 1);
    setenv(variable::run, folder.own_stem().c_str(), 1);
    if (parse_choice<Faults>("--faults", options.faults) == Faults::dump) arm_core_dump(folder.path());
    const auto obstacle = preload_obstacle(options.command.front());
    LiveText live{as_text, folder.path()};
    Child child{options.command};
    Tally own{reporting.suppressions};
    while (!own.report().ending) {
        own.report().ending = child.wait_for(poll_interval);
        live.poll();
    }
    for (auto& finding : collect_dumps(folder.path(), folder.origin())) own.add(std::move(finding));
    live.print(own.report().findings);
    std::error_code ignored;
    const bool saw_nothing =
        records_in(folder.path(), ignored).size() == 1 && map_counts(folder.own_stem()).unrecorded == 0;
    if (obstacle || saw_nothing) add_blind_spot(own.report(), obstacle ? *obstacle : why_nothing_was_seen());
    return std::move(own).result();
}

Report merged_records(RunFolder& folder, const Report& own, const Reporting& reporting) {
    Tally tally{reporting.suppressions};
    try {
        folder.close(own);
    } catch (const InputError& error) {
        add_blind_spot(tally.report(), error.what());
        tally.merge(own);
    }
    for (const auto& problem : merge_saved({folder.path()}, {reporting.setting.root, true}, tally))
        add_blind_spot(tally.report(), "records are lost: " + problem);
    auto report = std::move(tally).result();
    report.ending = own.ending;
    apply_requirements(report, reporting.gate);
    return report;
}

int run_and_report(const RunOptions& options, const Reporting& reporting, const Typed& output_dir) {
    RunFolder folder{output_dir};
    const bool as_text = !options.quiet && prints_text(reporting.destinations);
    const auto report = merged_records(folder, watch_program(options, reporting, folder, as_text), reporting);
    if (as_text) write_all(STDERR_FILENO, summary_text(report, wants_colour(STDERR_FILENO)));
    // No record holds these, so they would otherwise fail a job with no word of why.
    for (const auto& unmet : report.unmet) {
        if (options.quiet && prints_text(reporting.destinations)) complain(text("not met: {}", unmet));
    }
    auto rest = reporting.destinations;
    std::erase_if(rest, [](const Destination& each) { return each.path.empty() && each.format == Format::text; });
    deliver(rest, STDERR_FILENO,
            [&](Format format, bool colour) { return rendered(report, format, reporting.setting, colour); });

    constexpr int by_signal = 128;  // As a shell reports it.
    if (report.ending->number != 0) return report.ending->number + (report.ending->by_signal ? by_signal : 0);
    return fails(report, reporting.gate.fail_on) ? exit_status::findings : exit_status::clean;
}

}  // namespace

int run_command(const RunOptions& options) {
    auto reporting = parse_reporting(options.report);
    const auto output_dir = options.output_dir ? Typed{expanded_name(*options.output_dir)} : std::nullopt;
    // A launcher ends all ranks when one fails, so the verdict on a job is left to `launchcheck report`.
    if (output_dir && !options.report.fail_on && header_of_this_process().origin.rank)
        reporting.gate.fail_on = FailOn::never;
    export_options(options, reporting);
    if (options.command.empty()) throw InputError{"run needs a program, as in: launchcheck run ./app"};
    // Better to learn of a bad path now than after a long run. Nor may an earlier run's report pass for this one's.
    for (const auto& destination : reporting.destinations) {
        if (!destination.path.empty()) replace_file(destination.path, "");
    }
    try {
        return run_and_report(options, reporting, output_dir);
    } catch (const ExecError& error) {
        complain(text("cannot run {}: {}", options.command.front(), error.code().message()));
        return error.code().value() == ENOENT ? exit_status::not_found : exit_status::cannot_execute;
    } catch (const std::exception& error) {
        complain(error.what());
        return exit_status::run_failed;
    }
}

}  // namespace launchcheck
