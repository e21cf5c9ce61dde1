#include "watch/watch.h"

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

}  // namespace

void Watch::report(std::vector<Finding> findings, const Trace& trace) {
    if (findings.empty()) return;
    const auto site = sites_.site_of(trace, findings.front().kernel);
    for (auto& finding : findings) finding.site = site;
    journal_.add(findings);
}

void Watch::report_unexplained(Finding finding, CudaError error) {
    finding.site = sites_.site_of(capture_trace(), finding.kernel);
    std::vector findings{finding};
    add_result(findings, error);
    if (is_fatal(error)) {
        // Every later launch returns the same fault, wherever it is made.
        const std::scoped_lock lock{mutex_};
        if (!first_fault_) first_fault_ = findings.front();
        findings = {*first_fault_};
    }
    journal_.add(findings);
}

Judgement Watch::judge_with_history(FreshFacts& facts) {
    if (facts.launch.granted_shared() > facts.kernel.max_dynamic_shared) facts.history = opt_in_history(facts, sites_);
    return judge(facts.view());
}

void Watch::launch_accepted(LaunchCall call) {
    auto facts = inventory_.gather(call, Depth::attributes);
    if (!facts || !facts->kernel.registers) {
        return journal_.add_blind_spot(
            "the driver would not describe a kernel or its GPU, so its launches went unchecked");
    }
    if (!breaks_a_rule(facts->view())) return;

    call.launch.graph_node = call.launch.graph_node || is_capturing(*inventory_.driver(), call.stream);
    facts = inventory_.gather(call, Depth::everything);
    if (!facts) return;
    auto judgement = judge(facts->view());
    if (judgement.refusal_awaits_instantiation) {
        doomed_nodes_.add(facts->kernel.symbol, call.launch, capture_trace());
    } else if (judgement.refusal && !lowered_by_another_thread(*facts)) {
        ++journal_.counts().mispredicted;
    }
    keep_only_warnings(judgement.findings);
    if (!judgement.findings.empty()) report(judgement.findings, capture_trace());
}

void Watch::launch_refused(LaunchCall call, Prediction prediction, CudaError error) {
    // With any other code, the handle or the stream may be one that it is not safe to ask about.
    const bool sound = rules_can_cause(error);
    if (sound) call.launch.graph_node = call.launch.graph_node || is_capturing(*inventory_.driver(), call.stream);
    const auto registration = sound ? inventory_.identify(call.handle) : inventory_.registry().find(call.handle);
    explain_refusal(call, registration ? registration->state->symbol : "", prediction, error);
}

std::string Watch::symbol_of_stub(const void* stub) {
    if (const auto registration = inventory_.registry().find(stub)) return registration->state->symbol;
    std::unique_lock lock{mutex_};
    if (const auto found = stub_symbols_.find(stub); found != stub_symbols_.end()) return found->second;
    lock.unlock();
    return sites_.symbol_at(stub);
}

void Watch::stub_resolved(const void* stub, const void* handle) {
    const auto registration = inventory_.registry().find(handle);
    const std::scoped_lock lock{mutex_};
    if (registration) stub_symbols_[stub] = registration->state->symbol;
}

void Watch::runtime_refused(const RuntimeRefusal& refusal) {
    const auto symbol = symbol_of_stub(refusal.stub);
    const LaunchCall call{inventory_.registry().latest(symbol), refusal.launch, refusal.stream};
    explain_refusal(call, symbol, {}, {refusal.code, true});
}

void Watch::explain_refusal(const LaunchCall& call, const std::string& symbol, Prediction prediction, CudaError error) {
    ++journal_.counts().refused;
    auto facts = rules_can_cause(error) ? inventory_.gather(call, Depth::everything) : std::nullopt;
    Judgement judgement;
    if (facts) {
        facts->kernel.symbol = symbol;
        judgement = judge_with_history(*facts);
        const bool foreseen = prediction.known && !prediction.is_good && prediction.known->device == facts->device;
        if (!explains(judgement, error) && foreseen) {
            // Another thread may have raised the kernel's limit since the driver looked at it.
            facts->kernel.max_dynamic_shared = prediction.known->kernel.max_dynamic_shared;
            judgement = judge_with_history(*facts);
        }
    }
    if (!explains(judgement, error)) keep_only_warnings(judgement.findings);
    add_result(judgement.findings, error);
    report(judgement.findings, capture_trace());
    if (explains(judgement, error)) return;

    for (const auto& blind_spot : judgement.blind_spots) journal_.add_blind_spot(blind_spot);
    auto finding = unexplained_refusal(error);
    finding.kernel = demangled(symbol);
    finding.launch = call.launch;
    if (facts) finding.device = to_text(*facts->device);
    report_unexplained(finding, error);
}

void Watch::graph_judged(CUgraph graph, GraphCall call, CudaError result) {
    const bool accepted = result.code == CUDA_SUCCESS;
    const bool suspect = !doomed_nodes_.empty() || (!accepted && rules_can_cause(result));
    bool explained = false;
    for (const auto& node : suspect ? read_kernel_nodes(*inventory_.driver(), graph) : std::vector<LaunchCall>{}) {
        // Reading every kernel's image would be slow for a large graph.
        auto facts = inventory_.gather(node, Depth::attributes);
        if (!facts) continue;
        const auto added = doomed_nodes_.trace_of(facts->kernel.symbol, node.launch);
        if (!added && (accepted || !breaks_a_rule(facts->view()))) continue;
        facts = inventory_.gather(node, Depth::everything);
        auto judgement = facts ? judge_with_history(*facts) : Judgement{};
        if (!judgement.refusal) continue;
        ++(accepted ? journal_.counts().mispredicted : journal_.counts().refused);
        if (accepted) continue;

        explained = true;
        add_result(judgement.findings, result);
        const auto here = capture_trace();
        for (auto& finding : judgement.findings) {
            if (!added) break;
            finding.related.push_back({"The driver took the node, and refused it only with its whole graph.",
                                       sites_.site_of(here, finding.kernel).location()});
        }
        report(judgement.findings, added.value_or(here));
    }
    if (accepted || explained || call == GraphCall::update) return;
    auto finding = unexplained_refusal(result);
    finding.message = "a graph could not be instantiated: " + finding.message;
    report_unexplained(finding, result);
}

}  // namespace launchcheck
