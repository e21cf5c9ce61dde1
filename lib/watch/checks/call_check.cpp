#include "watch/checks/call_check.h"

#include <csignal>

#include "callsite/ownership.h"
#include "model/symbol.h"
#include "rules/calls.h"
#include "rules/handles.h"
#include "rules/local_memory.h"
#include "rules/tensor_maps.h"
#include "state/pointees.h"

namespace launchcheck {

void CallCheck::on(const event::CallFailed& failed) const {
    const auto& call = failed.call;
    const auto code = failed.error.code;
    if (!call.is_noted || code == error::deinitialized) return;
    // A runtime makes some calls first, and only on this answer gives the thread a context and tries again.
    if (code == CUDA_ERROR_INVALID_CONTEXT && !failed.error.from_runtime && state.has_runtime) return;
    // PyTorch tries kinds of handle until it finds one that it may use.
    if (call.name == "cuMemCreate" && (code == CUDA_ERROR_NOT_PERMITTED || code == CUDA_ERROR_NOT_SUPPORTED)) return;
    CallFacts facts{call.name, call.bytes};
    if (code == error::invalid_value && !call.operands.front().role.empty()) {
        const Pointees pointees{state};
        for (const auto& [role, address, on_device] : call.operands) {
            if (!role.empty())
                facts.operands.push_back({role, address, on_device, pointees.at(address, state.clock.now())});
        }
    }
    if (code == error::out_of_memory && call.bytes) facts.free_memory = query_free_memory(*state.machine.driver());
    reporter.report({failed_call(facts, failed.error, reporter.locate())});
}

void CallCheck::on(const event::TensorMapRefused& refused) const {
    const auto* device = state.machine.current_device();
    auto finding = refused_tensor_map(refused.name, refused.call, device, refused.error);
    if (device) finding.device = to_text(*device);
    reporter.report({finding});
}

void CallCheck::on(const event::HostFaulted& faulted) const {
    const auto allocation = state.memory.live_at(faulted.address);
    if (!allocation || allocation->is_in_reach_of_host()) return;
    const auto tensor = state.memory.tensor_at(faulted.address);
    const auto held = tensor.value_or(Extent{allocation->base, allocation->size});
    const Pointee pointee{.base = held.base, .size = held.size, .is_tensor = tensor.has_value()};
    reporter.report({host_access(faulted.address, pointee, allocation->trace, reporter.locate())});
    journal.finish({SIGSEGV, true});
}

void CallCheck::on(const event::StackLimitRefused& refused) const {
    const auto [bytes, error] = refused;
    const bool may_be_size = error.code == error::invalid_value || error.code == error::out_of_memory;
    const auto* device = may_be_size ? state.machine.current_device() : nullptr;
    auto finding =
        device ? stack_limit_finding(bytes, *device, query_local_room(*state.machine.driver())) : std::nullopt;
    if (!finding) return;
    finding->cuda_error = error_name(error);
    finding->notes.push_back(text("CUDA returned {}, and the limit is as it was.", error_name_and_text(error)));
    reporter.report({*finding});
}

void CallCheck::on(const event::LastErrorRead& read) const {
    const auto& [last, error] = read;
    if (is_fatal(error) || error.code == error::not_ready) return;
    const auto source = last.code == error.code ? std::optional{last.source} : std::nullopt;
    if (last.launched_since) {
        return void(reporter.report({stale_error(error, source, false, reporter.locate())},
                                    {state.symbol_of_stub(last.launched_since)}));
    }
    // CUB takes the last error for that of each call that it makes, and Thrust then throws it.
    const auto is_within_cub = [&](const Trace& trace) {
        return qualified_name(state.sites.caller_in(trace).function).starts_with("cub::");
    };
    if (source && source->trace && is_within_cub(capture_trace()) &&
        !is_template_library(state.sites.caller_in(*source->trace)))
        reporter.report({stale_error(error, source, true, reporter.locate())});
}

}  // namespace launchcheck
