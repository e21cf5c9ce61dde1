#include "check/check.h"

#include <algorithm>
#include <map>

#include "check/fix.h"
#include "model/symbol.h"
#include "model/text.h"
#include "rules/catalogue.h"
#include "rules/effective.h"
#include "rules/occupancy.h"

namespace launchcheck {
namespace {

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
        finding.notes.push_back(text("{} {}.", lead, error_name_and_text(error)));
    }
}

}  // namespace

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
        if (verdict.is_broken()) result.findings.push_back(make_finding(*rule, verdict, facts));
        if (!verdict.missing_fact.empty()) rules_by_missing_fact[verdict.missing_fact].emplace_back(rule->id);
    }
    for (const auto& [fact, rules] : rules_by_missing_fact) {
        result.blind_spots.push_back(text("{} could not be checked in full without {}", listed(rules), fact));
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
        finding_of(rule::unexplained_refusal, text("CUDA returned {}, and no rule explains why", error_name(result)));
    finding.notes.emplace_back("A driver for CUDA 12.9 or later may give its reason under CUDA_LOG_FILE=stderr.");
    return finding;
}

}  // namespace launchcheck
