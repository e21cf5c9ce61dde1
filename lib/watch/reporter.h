#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "callsite/site_finder.h"
#include "callsite/tracer.h"
#include "watch/journal.h"

namespace launchcheck {

// Gives findings their sites, and hands them to the journal.
class Reporter {
public:
    explicit Reporter(Journal& journal) : journal_{journal} {}

    Journal& journal() { return journal_; }
    SiteFinder& sites() { return sites_; }
    Tracer& tracer() { return tracer_; }
    const Locate& locate() const { return locate_; }

    // The findings of one call, with its site.
    std::vector<Finding> located(std::vector<Finding> findings, const Trace& trace) {
        if (findings.empty()) return findings;
        const auto site = sites_.site_of(trace, findings.front().kernel);
        for (auto& finding : findings) finding.site = site;
        return findings;
    }

    void report(std::vector<Finding> findings, const Trace& trace) {
        journal_.add(located(std::move(findings), trace));
    }

    // Returns it with its site, so that the journal can be told of its repeats.
    Finding report_here(Finding finding) {
        finding.site = sites_.site_of(capture_trace(), finding.kernel);
        journal_.add({finding});
        return finding;
    }

private:
    Journal& journal_;
    SiteFinder sites_;
    Tracer tracer_;
    Locate locate_ = [this](const Trace* trace, std::string_view kernel) {
        return trace ? sites_.site_of(*trace, kernel) : Site{};
    };
};

}  // namespace launchcheck
