#include "limits/check.h"

#include "embedded_manual.h"
#include "limits/effective.h"
#include "limits/occupancy.h"
#include "model/catalogue.h"
#include "model/symbol.h"
#include "model/terms.h"

namespace launchcheck {
namespace {

// docs/rules.md is the one source of what is said of each rule. A rule's section has a summary that begins with its
// severity in bold, an example as a diff, and further paragraphs.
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

// A launch and its kernel, as the repairs so far have left them.
class RepairedLaunch {
public:
    explicit RepairedLaunch(const LaunchFacts& original)
        : original_{original}, launch_{original.launch}, kernel_{original.kernel}, passing_{original.passing} {}

    LaunchFacts facts() const {
        auto regridded = launch_;
        regridded.grid = original_.launch.grid;
        const auto live = regridded == original_.launch && !opts_in() ? original_.live : LiveAnswers{};
        return {launch_, kernel_, original_.device, live, original_.history, passing_, original_.writing};
    }

    const Rule* first_broken() const {
        const auto* found = std::ranges::find_if(launch_rules, [&](const Rule* rule) {
            // Exchanging grid and block is a guess at the whole mistake, not a step towards another fix.
            return rule != &rule::swapped_grid_block && rule->judge(facts()).is_broken;
        });
        return found == launch_rules.end() ? nullptr : *found;
    }

    // False if the rule has no repair that changes anything.
    bool repair(const Rule& rule) { return apply(repair_for(rule)); }

    bool apply(const Repair& repair) {
        if (!repair.advice.empty() && std::ranges::find(advice_, repair.advice) == advice_.end()) {
            advice_.push_back(repair.advice);
        }
        const bool changes = repair.launch != launch_ || repair.max_dynamic_shared || repair.non_portable_cluster ||
                             repair.passes_arguments;
        if (repair.passes_arguments) passing_ = Passing{.in_list = true};
        launch_ = repair.launch;
        if (repair.max_dynamic_shared) kernel_.max_dynamic_shared = repair.max_dynamic_shared;
        if (repair.non_portable_cluster) kernel_.non_portable_cluster = true;
        return changes;
    }

    Fix as_fix() const {
        Fix fix{.launch = launch_, .non_portable_cluster = allows_large_cluster()};
        std::vector<std::string> calls;
        if (raises_shared_limit()) {
            fix.max_dynamic_shared = kernel_.max_dynamic_shared;
            calls.push_back(with_number(terms_of(original_).opt_in, *kernel_.max_dynamic_shared));
        }
        if (fix.non_portable_cluster)
            calls.emplace_back("call cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1)");
        std::vector<std::string> sentences;
        if (!calls.empty()) sentences.push_back(format("First {}.", listed(calls)));
        if (to_text(launch_) != to_text(original_.launch))
            sentences.push_back(format("Launch with {}.", to_text(launch_)));
        sentences.insert(sentences.end(), advice_.begin(), advice_.end());
        fix.text = joined(sentences, " ");
        return fix;
    }

    Fix as_advice() const {
        const auto* rule = first_broken();
        return {format("No launch nearby passes {}. {}", rule->id, repair_for(*rule).advice)};
    }

private:
    Repair repair_for(const Rule& rule) const {
        return rule.repair(facts(), rule.judge(facts()).measure.value_or(Measure{}));
    }
    bool raises_shared_limit() const { return kernel_.max_dynamic_shared != original_.kernel.max_dynamic_shared; }
    bool allows_large_cluster() const { return kernel_.non_portable_cluster != original_.kernel.non_portable_cluster; }
    bool opts_in() const { return raises_shared_limit() || allows_large_cluster(); }

    const LaunchFacts& original_;
    Launch launch_;
    Kernel kernel_;
    std::optional<Passing> passing_;
    std::vector<std::string> advice_;
};

// Mends `rule`, which the launch breaks, and then whatever else is broken. The fix holds a launch only if that passes
// every rule; otherwise it is advice alone.
Fix checked_fix(const Rule& rule, const LaunchFacts& facts) {
    RepairedLaunch repaired{facts};
    repaired.repair(rule);
    // A repair can break another rule, as a smaller block does a grid that it makes too large.
    for (std::size_t step = 0; step < 2 * launch_rules.size(); ++step) {
        const auto* next = repaired.first_broken();
        if (!next || !repaired.repair(*next)) break;
    }
    if (repaired.first_broken()) return repaired.as_advice();
    if (const auto fewer = fit_clusters_surely(repaired.facts())) repaired.apply(*fewer);
    return repaired.as_fix();
}

Finding make_finding(const Rule& rule, const Verdict& verdict, const LaunchFacts& facts) {
    auto explanation = rule.explain(facts, verdict.measure.value_or(Measure{}));
    Finding finding{.rule = std::string{rule.id},
                    .severity = verdict.severity.value_or(rule.severity),
                    .message = std::move(explanation.message),
                    .measure = verdict.measure,
                    .notes = std::move(explanation.notes),
                    .related = std::move(explanation.related),
                    .fix = checked_fix(rule, facts)};
    attribute(finding, {facts.kernel.symbol, facts.launch, &facts.device});
    return finding;
}

void add_outcome(std::vector<Finding>& findings, CudaError error, std::string_view lead) {
    for (auto& finding : findings) {
        finding.cuda_error = error_name(error);
        finding.notes.push_back(format("{} {}.", lead, error_name_and_text(error)));
    }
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

void attribute(Finding& finding, const About& about) {
    if (!about.symbol.empty()) finding.kernel = demangled(about.symbol);
    if (about.launch) finding.launch = about.launch;
    if (about.device) finding.device = to_text(*about.device);
}

Judgement judge(const LaunchFacts& facts) {
    Judgement result;
    std::map<std::string_view, std::vector<std::string>> rules_by_missing_fact;
    for (const auto* rule : launch_rules) {
        const auto verdict = rule->judge(facts);
        if (verdict.is_broken) result.findings.push_back(make_finding(*rule, verdict, facts));
        if (!verdict.missing_fact.empty()) rules_by_missing_fact[verdict.missing_fact].emplace_back(rule->id);
    }
    for (const auto& [fact, rules] : rules_by_missing_fact) {
        result.blind_spots.push_back(format("{} could not be checked in full without {}", listed(rules), fact));
    }
    const auto stage = refusing_stage(facts);
    result.refusal = error_code(stage);
    result.refusal_awaits_instantiation = result.refusal && facts.launch.graph_node && stage >= Stage::registers;
    return result;
}

Judgement predicted(const LaunchFacts& facts) {
    auto judgement = judge(facts);
    if (judgement.refusal)
        add_outcome(judgement.findings, {*judgement.refusal}, "The kernel would not run. The driver would return");
    return judgement;
}

Report predict(const LaunchFacts& facts) {
    auto judgement = predicted(facts);
    Report report{.totals = {.launches = 1, .refused = judgement.refusal ? 1U : 0U},
                  .findings = std::move(judgement.findings),
                  .blind_spots = std::move(judgement.blind_spots)};
    if (device_allows_block(facts)) {
        const auto threads = to_dimension(effective_block(facts).volume());
        const auto dynamic = facts.launch.granted_shared();
        report.usage = Usage{facts.device, occupancy(facts.kernel, facts.device, threads, dynamic),
                             std::uint64_t{dynamic} + facts.kernel.static_shared.value_or(0)};
        report.usage->occupancy.warps_by_block_size = warps_by_block_size(facts.kernel, facts.device, dynamic);
    }
    return report;
}

void add_result(std::vector<Finding>& findings, CudaError result) {
    add_outcome(findings, result, "The kernel did not run. CUDA returned");
}

bool rules_can_cause(CudaError result) {
    constexpr std::array codes{error::invalid_value,
                               error::invalid_configuration,
                               error::launch_out_of_resources,
                               error::cooperative_launch_too_large,
                               error::not_supported,
                               error::invalid_cluster_size,
                               error::out_of_memory};
    return std::ranges::find(codes, result.code) != codes.end();
}

Finding unexplained_refusal(CudaError result) {
    auto finding =
        finding_of(rule::unexplained_refusal, format("CUDA returned {}, and no rule explains why", error_name(result)));
    finding.notes.emplace_back("A driver for CUDA 12.9 or later may give its reason under CUDA_LOG_FILE=stderr.");
    return finding;
}

}  // namespace launchcheck
