#include "watch/journal.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "report/output.h"
#include "report/terminal.h"
#include "report/text_report.h"

namespace launchcheck {

Journal::Journal(const Settings& settings) : settings_{settings} {
    try {
        if (!settings.records.empty()) record_.emplace(settings.records);
    } catch (const InputError& error) {
        complain(text("{}; process {} reports here instead", error.what(), getpid()));
    }
    if (!record_) own_counts_ = std::make_unique<Counts>();
    counts_ = record_ ? &record_->counts() : own_counts_.get();
}

void Journal::add(const std::vector<Finding>& findings) {
    for (const auto& finding : findings) {
        const std::scoped_lock lock{mutex_};
        const auto tallied = tally(report_, finding);
        if (!tallied) {
            ++counts_->dropped;
        } else if (tallied->is_new) {
            publish(finding);
        } else {
            ++counts_->repeats.at(tallied->index);
        }
    }
    if (std::ranges::find(findings, Severity::error, &Finding::severity) == findings.end()) return;
    if (settings_.on_error == OnError::trap) std::raise(SIGTRAP);
    if (settings_.on_error == OnError::abort) {
        finish({SIGABRT, true});
        std::abort();
    }
}

void Journal::add_blind_spot(const std::string& blind_spot) {
    const std::scoped_lock lock{mutex_};
    if (launchcheck::add_blind_spot(report_, blind_spot)) publish(blind_spot);
}

void Journal::publish(const RecordEntry& entry) {
    try {
        if (record_) return record_->append(entry);
    } catch (const InputError& error) {
        complain(error.what());  // `run` may have ended before this process.
    }
    const auto* finding = std::get_if<Finding>(&entry);
    if (finding && prints_text(settings_.format, settings_.output))
        write_all(STDERR_FILENO, finding_text(*finding, wants_colour(STDERR_FILENO)));
    // A crash may follow. Later findings wait for the exit, or writing would take ever longer.
    constexpr std::size_t saved_at_once = 32;
    if (report_.findings.size() <= saved_at_once) save();
}

const Report& Journal::current() {
    report_.totals = {};
    counts_->add_to(report_.totals);
    return report_;
}

void Journal::save() {
    if (settings_.output.empty() || output_failed_) return;
    try {
        replace_file(settings_.output, rendered(current(), settings_.format, false));
    } catch (const InputError& error) {
        output_failed_ = true;
        complain(error.what());
    }
}

bool Journal::finish(Ending ending) {
    if (record_) return false;
    const std::scoped_lock lock{mutex_};
    report_.ending = ending;
    save();
    write_all(STDERR_FILENO, prints_text(settings_.format, settings_.output)
                                 ? summary_text(current(), wants_colour(STDERR_FILENO))
                                 : rendered(current(), settings_.format, false));
    return fails(current(), settings_.fail_on);
}

}  // namespace launchcheck
