#include "runtime/journal.h"

#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "process/output.h"
#include "report/formats/text.h"
#include "results/alarm.h"
#include "results/source.h"

namespace launchcheck {
namespace {

// A crash may follow. Later findings and kernels wait for the exit, or writing the output would take ever longer.
constexpr std::size_t saved_at_once = 32;

// A size that grows with every launch must not give a line for each. The last change is written at the exit.
bool is_written_at_once(std::uint64_t change) { return change <= 64 || std::has_single_bit(change); }

}  // namespace

Journal::Journal(const Settings& settings) : settings_{settings} {
    try {
        begin_record();
    } catch (const InputError& error) {
        note_record_failure(error);
    }
    try {
        // The counts of `run` have their room already, and tell it that this job is not clean.
        if (!counts_ && !is_on_its_own()) ++(counts_ = &map_counts(settings.run))->unrecorded;
    } catch (const InputError&) {  // `run` has ended, or its files are out of reach.
    }
    if (!counts_) counts_ = (own_counts_ = std::make_unique<Counts>()).get();
    if (!is_read_by_run()) send_alarm({}, settings.run);
}

void Journal::begin_record() {
    header_ = header_of_this_process();
    if (settings_.records.empty()) return;
    header_.run = is_on_its_own() ? format("group {} on {} {}", getpgrp(), header_.origin.host, header_.job)
                                  : std::filesystem::path{settings_.run}.filename().string();
    counts_ = &record_.emplace(settings_.records, header_).counts();
}

// Lightning's first process learns that it is rank 0 only when it starts the others.
void Journal::look_for_rank() {
    if (header_.origin.rank) return;
    const auto now = header_of_this_process();
    header_.origin.rank = now.origin.rank;
    header_.node = now.node;
    if (now.origin.rank) publish(header_);
}

void Journal::raise_alarm(Severity weight) {
    if (weight <= alarmed_) return;
    alarmed_ = weight;
    send_alarm({weight, !is_read_by_run() ? "" : record_ ? record_->stem() : settings_.run}, settings_.run);
}

void Journal::add(const std::vector<Finding>& findings) {
    bool has_error = false;
    for (const auto& finding : findings) has_error = add_one(finding) == Severity::error || has_error;
    if (!has_error) return;
    if (settings_.on_error == OnError::trap) std::raise(SIGTRAP);
    if (settings_.on_error == OnError::abort) {
        finish({SIGABRT, true});
        std::abort();
    }
}

void Journal::claim(Finding& finding) {
    if (settings_.quotes_source) quote_source(finding, source_times_);
    look_for_rank();
    finding.origin = header_.origin;
    if (finding.origin.rank) finding.ranks = {*finding.origin.rank};
}

Severity Journal::add_one(const Finding& finding) {
    const std::scoped_lock lock{mutex_};
    const auto [index, is_new, weight] = tally_.add(finding);
    if (is_new) {
        auto& kept = tally_.report().findings[*index];
        claim(kept);
        const bool is_recorded = publish(RecordedFinding{*index, kept});
        unrecorded_[*index] = !is_recorded && (record_ || !is_on_its_own());
        if (!is_recorded || is_on_its_own()) print(kept);
        save_early();
    }
    if (const auto in_region = region_ ? region_->add(finding) : Tally::Entry{}; in_region.is_new)
        claim(region_->report().findings[*in_region.index]);
    if (!index || unrecorded_[*index]) {
        for (const auto total : totals_for_dropped(weight)) counts_->add(total);
    } else if (!is_new) {
        ++counts_->repeats.at(*index);
    }
    ++counts_->findings;
    raise_alarm(weight);
    return weight;
}

void Journal::set_last_words(std::optional<Finding> finding) {
    const std::scoped_lock lock{mutex_};
    if (!record_ || has_finished_) return;
    if (finding) claim(*finding);
    record_->set_last_words(finding);
}

void Journal::add_blind_spot(const std::string& blind_spot, bool is_lasting) {
    const std::scoped_lock lock{mutex_};
    if (is_lasting) launchcheck::add_blind_spot(before_region_, blind_spot);
    if (region_) launchcheck::add_blind_spot(region_->report(), blind_spot);
    if (!launchcheck::add_blind_spot(tally_.report(), blind_spot)) return;
    publish(RecordedBlindSpot{blind_spot});
    save_early();
}

void Journal::add_coverage(const KernelCoverage& entry) {
    const std::scoped_lock lock{mutex_};
    if (region_) region_->add(entry);
    if (!tally_.add(entry)) return;
    // This process's record is all that `run` has to go by, and a kernel that is missing there would pass for checked.
    if (!publish(RecordedCoverage{entry}) && entry.bounds.is_gap() && !is_on_its_own() &&
        settings_.gate.require_checked) {
        for (const auto total : totals_for_dropped(Severity::error)) counts_->add(total);
        raise_alarm(Severity::error);
    }
    if (tally_.report().coverage.size() <= saved_at_once) save_early();
}

// A module that was built again may have been loaded anew.
void Journal::add_source_times(const SourceTimes& times) {
    const std::scoped_lock lock{mutex_};
    for (const auto& [path, time] : times) source_times_[path] = time;
}

void Journal::add_provider(const std::string& name) {
    const std::scoped_lock lock{mutex_};
    if (tally_.report().providers.insert(name).second) publish(RecordedProvider{name});
}

Counts::Counter* Journal::add_stats(const KernelStats& launch) {
    const std::scoped_lock lock{mutex_};
    const auto added = tally_.add(launch);
    if (!added) return nullptr;
    const auto [slot, has_changed] = *added;
    stats_changes_.resize(tally_.report().stats.size());
    if (has_changed && is_written_at_once(++stats_changes_[slot]))
        publish(RecordedStats{slot, tally_.report().stats[slot]});
    return &counts_->kernel_launches.at(slot);
}

bool Journal::publish(const RecordLine& line) {
    try {
        if (record_) record_->append(line);
        return record_.has_value();
    } catch (const InputError& error) {
        note_record_failure(error);
        return false;
    }
}

// The disk is full, or `run` has ended before this process.
void Journal::note_record_failure(const InputError& error) {
    if (!std::exchange(record_failed_, true))
        complain(format("{}; process {} reports here instead", error.what(), getpid()));
}

// While a test runner holds stderr in a file, the text waits for the exit.
void Journal::print(const Finding& finding) {
    if (finding.is_suppressed() || (settings_.quiet && !record_failed_) || !prints_text(settings_.destinations)) return;
    unprinted_ += finding_text(finding, wants_colour(STDERR_FILENO));
    if (write_to_stderr(unprinted_)) unprinted_.clear();
}

Report Journal::current() {
    auto report = Tally{tally_}.result();
    report.totals = counts_->totals();
    for (std::size_t slot = 0; slot < report.stats.size(); ++slot)
        report.stats[slot].launches = counts_->kernel_launches.at(slot);
    if (header_.origin.rank) report.ranks = {*header_.origin.rank};
    return report;
}

Report Journal::report() {
    const std::scoped_lock lock{mutex_};
    return current();
}

void Journal::add_blind_spot_of_region(const std::string& blind_spot) {
    const std::scoped_lock lock{mutex_};
    only_in_region_.push_back(blind_spot);
}

Report Journal::end_region() {
    const std::scoped_lock lock{mutex_};
    auto report = region_ ? std::move(*region_).result() : Tally{tally_}.result();
    region_.emplace(settings_.suppressions).report().blind_spots = before_region_.blind_spots;
    for (const auto& each : std::exchange(only_in_region_, {})) launchcheck::add_blind_spot(report, each);
    const auto totals = counts_->totals();
    for (const auto total : {&Totals::launches, &Totals::graph_replays})
        report.totals.*total = totals.*total - before_region_.totals.*total;
    before_region_.totals = totals;
    return report;
}

std::string Journal::rendered_output(const Report& report) const {
    return output().format->render(report, settings_.backdrop());
}

void Journal::save_early() {
    const auto& path = output().path;
    if (!path.empty() && tally_.report().findings.size() <= saved_at_once && !is_stream(path)) save(current());
}

void Journal::save(const Report& report) {
    try {
        if (!output_failed_) write_output(output().path, rendered_output(report));
    } catch (const InputError& error) {
        output_failed_ = true;
        complain(error.what());
    }
}

bool Journal::finish(Ending ending) {
    set_last_words(std::nullopt);
    const std::scoped_lock lock{mutex_};
    has_finished_ = true;
    for (std::size_t slot = 0; slot < stats_changes_.size(); ++slot) {
        if (!is_written_at_once(stats_changes_[slot])) publish(RecordedStats{slot, tally_.report().stats[slot]});
    }
    look_for_rank();
    write_to_stderr(std::exchange(unprinted_, {}));
    if (!is_on_its_own()) return false;
    auto report = current();
    report.ending = ending;
    apply_requirements(report, settings_.gate);
    if (!output().path.empty()) save(report);
    if (!prints_text(settings_.destinations)) {
        write_to_stderr(rendered_output(report));
    } else if (!settings_.quiet) {
        write_to_stderr(summary_text(report, wants_colour(STDERR_FILENO)));
    }
    return fails(report, settings_.gate.fail_on);
}

}  // namespace launchcheck
