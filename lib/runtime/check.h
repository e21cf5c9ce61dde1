#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "callsite/python_stack.h"
#include "limits/check.h"
#include "report/verbose_log.h"
#include "runtime/journal.h"
#include "runtime/state.h"

namespace launchcheck {

// For a finding on an earlier call, which may have no trace. To the Reporter, null means the calling thread's stack.
inline const Trace* or_unknown(const Trace* trace) {
    static const Trace unknown;
    return trace ? trace : &unknown;
}

// Gives findings their kernel, launch, device and site, and hands them to the journal.
class Reporter {
public:
    Reporter(Journal& journal, SiteFinder& sites) : journal_{journal}, sites_{sites} {}

    const Locate& locate() const { return locate_; }

    // The findings of one call, whole. With no trace, it is the call that this thread is in.
    std::vector<Finding> completed(std::vector<Finding> findings, const About& about,
                                   const Trace* trace = nullptr) const {
        if (findings.empty()) return findings;
        for (auto& finding : findings) attribute(finding, about);
        const auto& kernel = findings.front().kernel;
        const auto site = trace ? sites_.site_of(*trace, kernel) : sites_.site_of(capture_trace(), kernel);
        const auto python = site.python ? std::nullopt : Python::unknown_version();
        for (auto& finding : findings) {
            finding.site = site;
            if (python)
                finding.notes.push_back(
                    format("There is no Python line: we cannot read the frames of Python {}.", *python));
        }
        return findings;
    }

    // Returns the findings whole, so that the journal can be told of their repeats.
    std::vector<Finding> report(std::vector<Finding> findings, const About& about = {},
                                const Trace* trace = nullptr) const {
        findings = completed(std::move(findings), about, trace);
        journal_.add(findings);
        return findings;
    }

private:
    Journal& journal_;
    SiteFinder& sites_;
    Locate locate_ = [this](const Trace* trace, std::string_view kernel) {
        return trace ? sites_.site_of(*trace, kernel) : Site{};
    };
};

class LogReader;

// What a check has to work with. A check takes an event in a member called `on`, which returns true if it has explained
// a failure. It reads the state, and remembers only what it has said or holds back: in itself, or in the kernel's
// record.
struct Check {
    const Settings& settings;
    const State& state;
    Journal& journal;
    const Reporter& reporter;
    VerboseLog log;
    LogReader& reader;
};

// For an exception in our own work. What a skipped check has missed may have been work on a stream.
inline void note_skipped_check(State& state, Journal& journal, const char* what) noexcept {
    state.has_unseen_work = true;
    try {
        journal.add_blind_spot(format("a check was skipped: {}", what));
    } catch (...) {  // There is no memory left even to say so.
    }
}

}  // namespace launchcheck
