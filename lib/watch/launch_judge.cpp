#include "watch/launch_judge.h"

#include <vector>

#include "driver/queries.h"
#include "model/symbol.h"
#include "model/text.h"
#include "watch/opt_ins.h"

namespace launchcheck {
namespace {

using Depth = Inventory::Depth;

void keep_only_warnings(std::vector<Finding>& findings) {
    std::erase_if(findings, [](const Finding& finding) { return finding.severity == Severity::error; });
}

// A node of a graph that is already instantiated gets the late checks at once.
bool explains(const Judgement& judgement, CudaError error) {
    return judgement.refusal && (!judgement.refusal_awaits_instantiation || judgement.refusal == error.code);
}

Depth depth_for(CudaError error) { return error.code == error::out_of_memory ? Depth::free_memory : Depth::everything; }

}  // namespace

Judgement LaunchJudge::judge_with_history(FreshFacts& facts) {
    if (facts.launch.granted_shared() > facts.kernel.max_dynamic_shared)
        facts.history = opt_in_history(facts, reporter_.sites());
    return judge(facts.view());
}

void LaunchJudge::accepted(LaunchCall call) {
    auto facts = inventory_.gather(call, Depth::attributes);
    if (!facts || !facts->kernel.registers) {
        return reporter_.journal().add_blind_spot(
            "the driver would not describe a kernel or its GPU, so its launches went unchecked");
    }
    if (facts->state && !facts->state->first_launch) facts->state->first_launch = reporter_.tracer().here(call.handle);
    if (!breaks_a_rule(facts->view())) return;

    call.launch.graph_node = call.launch.graph_node || is_capturing(*inventory_.driver(), call.stream);
    facts = inventory_.gather(call, Depth::everything);
    if (!facts) return;
    auto judgement = judge(facts->view());
    if (judgement.refusal_awaits_instantiation) {
        doomed_nodes_.add(facts->kernel.symbol, call.launch, capture_trace());
    } else if (judgement.refusal && !lowered_by_another_thread(*facts)) {
        reporter_.journal().counts().add(&Totals::mispredicted);
    }
    keep_only_warnings(judgement.findings);
    if (!judgement.findings.empty()) reporter_.report(judgement.findings, capture_trace());
}

void LaunchJudge::refused(LaunchCall call, const std::string& symbol, Prediction prediction, CudaError error) {
    // With any other code, the stream may be one that it is not safe to ask about.
    const bool sound = rules_can_cause(error);
    if (sound && !error.from_runtime)
        call.launch.graph_node = call.launch.graph_node || is_capturing(*inventory_.driver(), call.stream);
    auto facts = sound ? inventory_.gather(call, depth_for(error)) : std::nullopt;
    Judgement judgement;
    if (facts) {
        facts->kernel.symbol = symbol;
        if (error.from_runtime) facts->passing.reset();
        judgement = judge_with_history(*facts);
        const bool foreseen = prediction.known && !prediction.is_good && prediction.known->device == facts->device;
        if (!explains(judgement, error) && foreseen) {
            // Another thread may have raised the kernel's limit since the driver looked at it.
            facts->kernel.max_dynamic_shared = prediction.known->kernel.max_dynamic_shared;
            judgement = judge_with_history(*facts);
        }
    }
    if (!explains(judgement, error)) keep_only_warnings(judgement.findings);
    if (facts) dry_runs_.check_fixes(judgement.findings, call, *facts);
    add_result(judgement.findings, error);
    const auto trace = capture_trace();
    reporter_.report(judgement.findings, trace);
    if (explains(judgement, error)) return;

    for (const auto& blind_spot : judgement.blind_spots) reporter_.journal().add_blind_spot(blind_spot);
    std::vector findings{unexplained_refusal(error)};
    findings.front().kernel = demangled(symbol);
    findings.front().launch = call.launch;
    if (facts) findings.front().device = to_text(*facts->device);
    add_result(findings, error);
    reporter_.report(findings, trace);
}

bool LaunchJudge::graph_judged(CUgraph graph, CudaError result) {
    const bool accepted = result.code == CUDA_SUCCESS;
    const bool suspect = !doomed_nodes_.empty() || (!accepted && rules_can_cause(result));
    bool explained = false;
    for (const auto& node : suspect ? read_kernel_nodes(*inventory_.driver(), graph) : std::vector<LaunchCall>{}) {
        // Reading every kernel's image would be slow for a large graph.
        auto facts = inventory_.gather(node, Depth::attributes);
        if (!facts) continue;
        const auto added = doomed_nodes_.trace_of(facts->kernel.symbol, node.launch);
        if (result.code == error::out_of_memory) facts->live.local_room = query_local_room(*inventory_.driver());
        if (!added && (accepted || !breaks_a_rule(facts->view()))) continue;
        facts = inventory_.gather(node, depth_for(result));
        auto judgement = facts ? judge_with_history(*facts) : Judgement{};
        if (!judgement.refusal) continue;
        reporter_.journal().counts().add(accepted ? &Totals::mispredicted : &Totals::refused);
        if (accepted) continue;

        explained = true;
        add_result(judgement.findings, result);
        const auto here = capture_trace();
        for (auto& finding : judgement.findings) {
            if (!added) break;
            finding.related.push_back({"The driver took the node, and refused it only with its whole graph.",
                                       reporter_.sites().site_of(here, finding.kernel).location()});
        }
        reporter_.report(judgement.findings, added.value_or(here));
    }
    return explained;
}

}  // namespace launchcheck
