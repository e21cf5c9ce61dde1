#include "watch/failed_calls.h"

#include "driver/queries.h"
#include "rules/calls.h"
#include "rules/local_memory.h"
#include "watch/pointees.h"

namespace launchcheck {

void note_failed_call(const ApiCall& call, CudaError error, Inventory& inventory, Reporter& reporter) {
    CallFacts facts{call.name, call.bytes};
    if (error.code == error::invalid_value && !call.operands.front().role.empty()) {
        const Pointees pointees{inventory};
        for (const auto& [role, address, on_device] : call.operands) {
            if (!role.empty())
                facts.operands.push_back({role, address, on_device, pointees.at(address, inventory.clock().now())});
        }
    }
    if (error.code == error::out_of_memory && call.bytes) facts.free_memory = query_free_memory(*inventory.driver());
    reporter.report_here(failed_call(facts, error, reporter.locate()));
}

bool explain_stack_limit(std::uint64_t bytes, CudaError error, Inventory& inventory, Reporter& reporter) {
    const auto* device =
        error.code == error::invalid_value || error.code == error::out_of_memory ? inventory.current_device() : nullptr;
    auto finding = device ? stack_limit_finding(bytes, *device, query_local_room(*inventory.driver())) : std::nullopt;
    if (!finding) return false;
    finding->cuda_error = error_name(error);
    finding->notes.push_back(text("CUDA returned {}, and the limit is as it was.", error_name_and_text(error)));
    reporter.report_here(*finding);
    return true;
}

}  // namespace launchcheck
