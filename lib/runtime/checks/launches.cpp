#include "runtime/checks/launches.h"

#include <algorithm>
#include <vector>

#include "model/symbol.h"
#include "runtime/kernels/identity.h"
#include "runtime/log/log_reader.h"

namespace launchcheck {
namespace {

void keep_only_warnings(std::vector<Finding>& findings) {
    std::erase_if(findings, [](const Finding& finding) { return finding.severity == Severity::error; });
}

// A node of a graph that is already instantiated gets the late checks at once.
bool explains(const Judgement& judgement, CudaError error) {
    return judgement.refusal && (!judgement.refusal_awaits_instantiation || judgement.refusal == error.code);
}

FactDepth depth_for(CudaError error) {
    return error.code == error::out_of_memory ? FactDepth::free_memory : FactDepth::everything;
}

}  // namespace

void DoomedNodes::add(const std::string& symbol, const Launch& launch, Trace trace) {
    constexpr std::size_t most = 256;
    const std::scoped_lock lock{mutex_};
    nodes_.push_front({symbol, launch, std::move(trace)});
    if (nodes_.size() > most) nodes_.pop_back();
}

std::optional<Trace> DoomedNodes::trace_of(const std::string& symbol, const Launch& launch) const {
    const std::scoped_lock lock{mutex_};
    const auto found = std::ranges::find_if(nodes_, [&](const Node& node) {
        return node.symbol == symbol && node.launch.grid == launch.grid && node.launch.block == launch.block;
    });
    return found == nodes_.end() ? std::nullopt : std::optional{found->trace};
}

bool DoomedNodes::empty() const {
    const std::scoped_lock lock{mutex_};
    return nodes_.empty();
}

Judgement LimitCheck::judge_with_history(FreshFacts& facts) const {
    if (facts.launch.granted_shared() > facts.kernel.max_dynamic_shared) facts.history = opt_in_history(state, facts);
    return judge(facts.view());
}

void LimitCheck::on(const event::KernelAccepted& accepted) {
    if (!accepted.known || !accepted.known->kernel.registers)
        return journal.add_blind_spot(
            "the driver would not describe a kernel or its GPU, so its launches went unchecked");
    if (!accepted.fresh || !breaks_a_rule(accepted.fresh->view())) return;

    reader.catch_up();
    auto call = accepted.attempt.call;
    call.launch.graph_node = call.launch.graph_node || is_capturing(*state.gpus.driver(), call.stream);
    const auto facts = gather(state, call, FactDepth::everything);
    if (!facts) return;
    auto judgement = judge(facts->view());
    if (judgement.refusal_awaits_instantiation) {
        doomed_nodes_.add(facts->kernel.symbol, call.launch, capture_trace());
    } else if (judgement.refusal && !lowered_by_another_thread(*facts)) {
        journal.counts().add(&Totals::mispredicted);
    }
    keep_only_warnings(judgement.findings);
    reporter.report(judgement.findings);
}

void LimitCheck::on(const event::LaunchRefused& refused) const {
    const auto& attempt = refused.attempt;
    const auto error = refused.error;
    auto call = attempt.call;
    // With any other code, the stream may be one that it is not safe to ask about.
    const bool sound = rules_can_cause(error);
    if (sound && !error.from_runtime)
        call.launch.graph_node = call.launch.graph_node || is_capturing(*state.gpus.driver(), call.stream);
    auto facts = sound ? gather(state, call, depth_for(error)) : std::nullopt;
    Judgement judgement;
    if (facts) {
        facts->kernel.symbol = refused.symbol;
        if (error.from_runtime) facts->passing.reset();
        if (facts->record) facts->writing = identity_of(*this, *facts->record).code->writing();
        judgement = judge_with_history(*facts);
        const bool foreseen = attempt.known && !attempt.is_predicted_good && attempt.known->device == facts->device;
        if (!explains(judgement, error) && foreseen) {
            // Another thread may have raised the kernel's limit since the driver looked at it.
            facts->kernel.max_dynamic_shared = attempt.known->kernel.max_dynamic_shared;
            judgement = judge_with_history(*facts);
        }
    }
    if (!explains(judgement, error)) keep_only_warnings(judgement.findings);
    if (facts) reader.try_fixes(judgement.findings, call, *facts);
    add_result(judgement.findings, error);
    reporter.report(judgement.findings);
    if (explains(judgement, error)) return;

    for (const auto& blind_spot : judgement.blind_spots) journal.add_blind_spot(blind_spot);
    std::vector findings{unexplained_refusal(error)};
    add_result(findings, error);
    reporter.report(findings, {refused.symbol, call.launch, facts ? facts->device : nullptr});
}

bool LimitCheck::judge_graph(CUgraph graph, CudaError result) const {
    const auto driver = state.gpus.driver();
    const bool accepted = result.code == CUDA_SUCCESS;
    const bool suspect = !doomed_nodes_.empty() || (!accepted && rules_can_cause(result));
    bool explained = false;
    for (const auto& node : suspect ? read_nodes(*driver, graph).kernels : std::vector<LaunchCall>{}) {
        // Reading every kernel's image would be slow for a large graph.
        auto facts = gather(state, node, FactDepth::attributes);
        if (!facts) continue;
        const auto added = doomed_nodes_.trace_of(facts->kernel.symbol, node.launch);
        if (result.code == error::out_of_memory) facts->live.local_room = query_local_room(*driver);
        if (!added && (accepted || !breaks_a_rule(facts->view()))) continue;
        facts = gather(state, node, depth_for(result));
        auto judgement = facts ? judge_with_history(*facts) : Judgement{};
        if (!judgement.refusal) continue;
        journal.counts().add(accepted ? &Totals::mispredicted : &Totals::refused);
        if (accepted) continue;

        explained = true;
        add_result(judgement.findings, result);
        for (auto& finding : judgement.findings) {
            if (!added) break;
            finding.related.push_back({"The driver took the node, and refused it only with its whole graph.",
                                       state.sites.site_of(capture_trace(), finding.kernel).location()});
        }
        reporter.report(judgement.findings, {}, added ? &*added : nullptr);
    }
    return explained;
}

// Failing to update an executable graph is an ordinary answer, so it is a finding only where a rule is broken.
void LimitCheck::on(const event::GraphRefused& refused) {
    if (judge_graph(refused.graph, refused.error) || refused.is_update) return;
    std::vector findings{unexplained_refusal(refused.error)};
    findings.front().message.insert(0, "a graph could not be instantiated: ");
    add_result(findings, refused.error);
    reporter.report(findings);
}

bool CoverageCheck::is_first(const std::string& symbol, Reason gap) {
    const std::scoped_lock lock{mutex_};
    return told_.emplace(symbol, gap).second;
}

void CoverageCheck::account_for(const std::string& symbol, const void* handle, const Device* device, Reason gap) {
    const auto kernel = state.kernels.find(handle).value_or(Registration{}).kernel;
    auto entry = coverage_with({gap});
    if (kernel && device) return add_coverage(*this, identity_of(*this, *kernel->on(*device)), std::move(entry));
    auto origin = origin_of(symbol, kernel.get());
    if (provider_of(origin, settings)) return;
    entry.kernel = std::move(origin.name);
    journal.add_coverage(entry);
}

void CoverageCheck::on(const event::KernelAccepted& accepted) {
    const auto& call = accepted.attempt.call;
    const auto* known = accepted.known;
    // The driver refuses some nodes only when their graph is instantiated.
    if (known && !(call.launch.graph_node && breaks_a_rule({call.launch, known->kernel, *known->device}))) return;
    const auto registration = state.kernels.find(call.handle);
    const auto symbol = registration ? registration->kernel->symbol : "";
    const auto gap = known ? Reason::refused : Reason::undescribed;
    if (is_first(symbol, gap)) account_for(symbol, call.handle, known ? known->device : nullptr, gap);
}

void CoverageCheck::on(const event::LaunchRefused& refused) {
    if (refused.symbol.empty() || !is_first(refused.symbol, Reason::refused)) return;
    const auto* device = rules_can_cause(refused.error) ? state.gpus.current_device() : nullptr;
    account_for(refused.symbol, refused.attempt.call.handle, device, Reason::refused);
}

}  // namespace launchcheck
