#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "binary/bytes.h"
#include "binary/core_dump.h"
#include "child.h"
#include "commands.h"
#include "driver/core_dumps.h"
#include "driver/driver.h"
#include "driver/queries.h"
#include "model/catalogue.h"
#include "preload.h"
#include "process/environment.h"
#include "process/output.h"
#include "report/formats/text.h"
#include "report/verbose_log.h"
#include "results/alarm.h"
#include "results/merging.h"
#include "results/record.h"
#include "rules/calls.h"
#include "rules/faults.h"
#include "temporary_folder.h"

namespace launchcheck {
namespace {

// With a folder of its own, a rank never has to list the files of all the others.
std::string made_folder_in(const std::string& parent, const std::string& name) {
    const auto path = std::filesystem::absolute(parent) / name;
    std::error_code error;
    std::filesystem::create_directories(path, error);
    if (error) throw InputError{format("cannot make a folder in {}: {}", parent, error.message())};
    return path;
}

bool is_kept(const std::string& stem) {
    std::error_code ignored;
    return std::filesystem::exists(format("{}{}", stem, lines_suffix), ignored) &&
           std::filesystem::exists(format("{}{}", stem, counts_suffix), ignored);
}

// The folder for the records of one `launchcheck run`, with that of `run` itself in it.
class RunFolder {
public:
    // Within `output_dir`, where it stays, or if that is empty a temporary one. Throws InputError.
    explicit RunFolder(const std::string& output_dir) : header_{header_of_this_process()} {
        header_.run = record_name(header_);
        header_.is_runs_own = true;
        path_ = output_dir.empty() ? temporary_.emplace().path().string() : made_folder_in(output_dir, header_.run);
        try {
            record_.emplace(path_, header_);
        } catch (const InputError&) {
            std::error_code ignored;
            std::filesystem::remove_all(path_, ignored);
            throw;
        }
    }

    const std::string& path() const { return path_; }
    const std::string& own_stem() const { return record_->stem(); }
    const Origin& origin() const { return header_.origin; }

    // A finding that no record holds is counted as dropped, in the record of `run`.
    void heed(const Alarm& alarm) {
        if (!alarm.found) {
            ++record_->counts().unrecorded;
        } else if (alarm.stem.empty()) {
            count_as_dropped(*alarm.found);
        } else {
            recorded_.push_back(alarm);
        }
    }

    // Whether no process is known to have called CUDA.
    bool is_unused() const {
        std::error_code ignored;
        return records_in(path_, ignored).size() == 1 && record_->counts().unrecorded == 0 && recorded_.empty();
    }

    // Adds what only `run` knows to its record, for `launchcheck report`. Throws InputError if that record is gone.
    void close(const Report& own) {
        for (const auto& [found, stem] : recorded_) {
            if (!is_kept(stem)) count_as_dropped(*found);
        }
        if (!is_kept(own_stem())) throw InputError{format("{} was removed or emptied while the program ran", path_)};
        for (std::size_t slot = 0; slot < own.findings.size(); ++slot)
            record_->append(RecordedFinding{slot, own.findings[slot]});
        for (const auto& blind_spot : own.blind_spots) record_->append(RecordedBlindSpot{blind_spot});
        record_->append(RecordedEnd{own.ending, microseconds_now()});
    }

    Totals own_totals() const { return record_->counts().totals(); }

    // For a `run` around this one, which then sees what this one saw. False if not all could be copied.
    bool copy_to(const std::string& outer_folder) const {
        std::error_code error;
        std::filesystem::copy(path_, std::filesystem::path{outer_folder} / header_.run,
                              std::filesystem::copy_options::recursive, error);
        return !error;
    }

private:
    void count_as_dropped(Severity severity) {
        for (const auto total : totals_for_dropped(severity)) record_->counts().add(total);
        ++record_->counts().findings;
    }

    RecordHeader header_;
    std::optional<TemporaryFolder> temporary_;
    std::string path_;
    std::optional<Record> record_;
    std::vector<Alarm> recorded_;
};

std::vector<Finding> findings_in(const std::string& path) {
    try {
        return dump_findings(read_core_dump(MappedFile{path}.bytes()));
    } catch (const InputError& damage) {
        return {finding_of(rule::kernel_fault,
                           format("a kernel faulted, but its core dump cannot be read: {}", damage.what()))};
    }
}

// A process waits while the driver writes its dump, and so leaves a note of a hang. After a fault that note is wrong.
void remove_last_words(const std::filesystem::path& dump) {
    const auto stem = dump.stem().string();
    const auto process = stem.substr(stem.rfind('-') + 1);
    std::error_code ignored;
    for (const auto& file : std::filesystem::directory_iterator{dump.parent_path(), ignored}) {
        if (matches(file.path().filename().string(), format("*-{}-*{}", process, last_words_suffix)))
            std::filesystem::remove(file, ignored);
    }
}

// The faults in a folder's core dumps, from processes that `origin` started. Each dump is copied to the working
// directory, for a debugger.
std::vector<Finding> collect_dumps(const std::string& folder, const Origin& origin) {
    std::vector<Finding> findings;
    std::error_code error;
    for (const auto& file : std::filesystem::directory_iterator{folder, error}) {
        if (file.path().extension() != dump_suffix) continue;
        const auto name = file.path().filename().string();
        std::filesystem::copy_file(file, name, std::filesystem::copy_options::overwrite_existing, error);
        const auto kept = error ? format("could not be kept as {}: {}", name, error.message()) : "is in " + name;
        for (auto& finding : findings_in(file.path())) {
            if (finding.rule == rule::kernel_fault.id) remove_last_words(file.path());
            finding.notes.push_back(
                format("The driver ends a process once it has written its core dump, which {}.", kept));
            finding.origin = {origin.host, std::nullopt, origin.rank};
            if (origin.rank) finding.ranks = {*origin.rank};
            findings.push_back(std::move(finding));
        }
    }
    return findings;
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
                write_to_stderr(finding_text(finding, wants_colour(STDERR_FILENO)));
        }
    }

    void print_last_words(const std::string& folder, const std::optional<Suppressions>& suppressions) {
        Tally last{suppressions};
        std::error_code ignored;  // The merge at the end reports a folder that cannot be read.
        for (const auto& path : records_in(folder, ignored)) {
            if (auto finding = last_words_of(path)) last.add(std::move(*finding));
        }
        print(last.report().findings);
    }

    void poll() {
        if (is_on_) print(records_.new_findings());
    }

private:
    bool is_on_;
    RecordTail records_;
    Tally printed_;
};

// Better to learn of a bad path now than after a long run. This changes no file, since the program may not start.
void refuse_unwritable_outputs(const Settings& settings) {
    for (const auto& [printer, path] : settings.destinations) {
        if (path.empty() || is_stream(path)) continue;
        std::error_code ignored;
        const bool is_new = !std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
        append_to_file(path, "");
        if (is_new) std::filesystem::remove(path, ignored);
    }
}

// If we are killed, an earlier run's report must not pass for this one's.
void empty_outputs(const Settings& settings) {
    for (const auto& [printer, path] : settings.destinations) {
        std::error_code ignored;  // Writing the report will fail too, and say why.
        if (!path.empty() && !is_stream(path)) std::filesystem::resize_file(path, 0, ignored);
    }
}

// What only `run` knows: how the program ended, its core dumps, and why nothing could be seen.
Report watch_program(const RunOptions& options, const Settings& settings, RunFolder& folder, bool as_text) {
    constexpr std::chrono::milliseconds poll_interval{50};  // Short enough that a finding seems to come at once.
    const Preload preload;
    AlarmListener alarms{folder.own_stem()};
    setenv(alarm_variable, alarms.variables_value().c_str(), 1);
    setenv(records_variable, folder.path().c_str(), 1);
    setenv(run_variable, folder.own_stem().c_str(), 1);
    if (settings.faults == Faults::dump) arm_core_dump(folder.path(), settings.hang_timeout.has_value());
    const auto obstacle = preload_obstacle(options.command.front());
    VerboseLog{settings.verbose}("starting {} with LD_PRELOAD={}, and its records in {}", options.command.front(),
                                 std::getenv("LD_PRELOAD"), folder.path());
    LiveText live{as_text, folder.path()};
    Descendants descendants;
    Child child{options.command};
    descendants.leave_out(child.witness());
    empty_outputs(settings);
    Tally own{settings.suppressions};
    while (!own.report().ending) {
        own.report().ending = child.wait_for(poll_interval, alarms.descriptor());
        for (const auto& alarm : alarms.take()) folder.heed(alarm);
        live.poll();
        if (!own.report().ending) descendants.scan();
    }
    for (const auto& blind_spot : descendants.blind_spots()) add_blind_spot(own.report(), blind_spot);
    for (const auto& alarm : alarms.take()) folder.heed(alarm);
    live.poll();
    for (auto& finding : collect_dumps(folder.path(), folder.origin())) {
        if (settings.quotes_source) quote_source(finding);
        own.add(std::move(finding));
    }
    if (!obstacle && folder.is_unused() && !Driver::is_installed())
        own.add(start_finding(gather_start_facts(nullptr, {})));
    live.print(own.report().findings);
    live.print_last_words(folder.path(), settings.suppressions);
    if (!alarms.is_open())
        add_blind_spot(own.report(),
                       "no socket could be opened, so a process that cannot reach its record is not heard");
    if (obstacle || folder.is_unused()) add_blind_spot(own.report(), obstacle ? *obstacle : why_nothing_was_seen());
    return std::move(own).result();
}

Report merged_records(RunFolder& folder, const Report& own, const Settings& settings) {
    Tally tally{settings.suppressions};
    std::vector<std::string> losses;
    try {
        folder.close(own);
        losses = merge_saved({folder.path()}, {settings.root, true}, tally);
    } catch (const InputError& error) {
        losses = {error.what()};
        merge_saved({folder.path()}, {settings.root, true}, tally);
        tally.merge(own);
        if (tally.report().totals.dropped == 0) tally.merge({.totals = folder.own_totals()});
    }
    auto report = std::move(tally).result();
    for (const auto& loss : losses) add_blind_spot(report, "records are lost: " + loss);
    if (!losses.empty() && settings.gate.fail_on != FailOn::never)
        add_unmet(report, "records are lost, and they may have held an error");
    report.ending = own.ending;
    apply_requirements(report, settings.gate);
    return report;
}

Report run_program(const RunOptions& options, const Settings& settings, bool as_text) {
    const auto outer_folder = value_of(records_variable);
    const auto outer_run = value_of(run_variable);
    const auto outer_alarm = value_of(alarm_variable);
    RunFolder folder{settings.output_dir};
    auto report = merged_records(folder, watch_program(options, settings, folder, as_text), settings);
    if (!outer_folder.empty() && !folder.is_unused() && !folder.copy_to(outer_folder)) {
        setenv(alarm_variable, outer_alarm.c_str(), 1);
        send_alarm({}, outer_run);
        if (fails(report, FailOn::warning))
            send_alarm({fails(report, FailOn::error) ? Severity::error : Severity::warning}, outer_run);
    }
    return report;
}

Ending run_and_report(const RunOptions& options, const Settings& settings, bool is_left_to_report) {
    const bool as_text = !settings.quiet && prints_text(settings.destinations);
    const auto report = run_program(options, settings, as_text);
    // A pipe may never take the report.
    unblock_signals();
    if (as_text) write_to_stderr(summary_text(report, wants_colour(STDERR_FILENO)));
    // No record holds these, so they would otherwise fail a job with no word of why.
    for (const auto& unmet : report.unmet) {
        if (settings.quiet && prints_text(settings.destinations)) complain(format("not met: {}", unmet));
    }
    if (is_left_to_report && as_text && !fails(report, FailOn::never) && fails(report, FailOn::error))
        complain(
            format("rank {} does not fail for its errors: 'launchcheck report {}' decides, or else add --fail-on error",
                   header_of_this_process().origin.rank.value_or(0), settings.output_dir));
    auto rest = settings;
    std::erase_if(rest.destinations, std::mem_fn(&Destination::is_text_on_terminal));
    deliver(rest, STDERR_FILENO,
            [&](const Format& printer, const Backdrop& backdrop) { return printer.render(report, backdrop); });

    if (report.ending->number != 0) return *report.ending;
    return {fails(report, settings.gate.fail_on) ? exit_status::findings : exit_status::clean};
}

}  // namespace

int run_command(const RunOptions& options) {
    auto settings = parse_settings(options.common);
    // A launcher ends all ranks when one fails, so the verdict on a job is left to `launchcheck report`.
    const bool is_left_to_report =
        !settings.output_dir.empty() && !options.common.contains("--fail-on") && is_rank_of_launcher();
    if (is_left_to_report) settings.gate.fail_on = FailOn::never;
    hand_on_to_program(options.common, settings);
    if (options.command.empty()) throw InputError{"run needs a program, as in: launchcheck run ./app"};
    refuse_unwritable_outputs(settings);
    try {
        const auto [number, is_signal] = run_and_report(options, settings, is_left_to_report);
        // A shell's loop goes on after Ctrl-C, unless its command died by that signal.
        if (is_signal && number == SIGINT) die_by(SIGINT);
        constexpr int by_signal = 128;  // As a shell reports it.
        return number + (is_signal ? by_signal : 0);
    } catch (const ExecError& error) {
        complain(format("cannot run {}: {}", options.command.front(), error.code().message()));
        return error.code().value() == ENOENT ? exit_status::not_found : exit_status::cannot_execute;
    } catch (const std::exception& error) {
        complain(error.what());
        return exit_status::run_failed;
    }
}

}  // namespace launchcheck
