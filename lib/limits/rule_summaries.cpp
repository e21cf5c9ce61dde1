// docs/rules.md is the one source of what is said of each rule. A rule's section has a summary that begins with its
// severity in bold, an example as a diff, and further paragraphs.

#include <algorithm>
#include <string_view>

#include "embedded_manual.h"
#include "limits/check.h"
#include "model/catalogue.h"
#include "model/text.h"

namespace launchcheck {
namespace {

std::string_view section_of(std::string_view id) {
    std::string_view page = manual::rules;
    const auto heading = format("\n### {}\n", id);
    const auto start = page.find(heading);
    page.remove_prefix(start == std::string_view::npos ? page.size() : start + heading.size());
    return page.substr(0, page.find("\n##"));
}

RuleSummary summary_of(std::string_view id, Severity severity) {
    RuleSummary rule{id, severity};
    std::vector<std::string> paragraphs{""};
    bool is_example = false;
    for (const auto line : split(section_of(id), '\n')) {
        auto& paragraph = paragraphs.back();
        if (line.starts_with("```")) {
            is_example = !is_example;
        } else if (is_example) {
            rule.example.emplace_back(line);
        } else if (line.empty()) {
            paragraphs.emplace_back();
        } else {
            paragraph += format("{}{}", paragraph.empty() ? "" : " ", line);
        }
    }
    std::erase(paragraphs, "");
    if (paragraphs.empty()) return rule;
    rule.summary = paragraphs.front().substr(paragraphs.front().find(' ') + 1);
    rule.details = {paragraphs.begin() + 1, paragraphs.end()};
    return rule;
}

}  // namespace

const std::vector<RuleSummary>& rule_summaries() {
    // Never freed: a report may be written from an exit handler.
    static const auto* const all = [] {
        auto* const rules = new std::vector<RuleSummary>;
        for (const auto* rule : launch_rules) rules->push_back(summary_of(rule->id, rule->severity));
        for (const auto& rule : other_rules) rules->push_back(summary_of(rule.id, rule.severity));
        return rules;
    }();
    return *all;
}

}  // namespace launchcheck
