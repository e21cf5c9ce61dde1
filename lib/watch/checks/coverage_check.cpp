#include "watch/checks/coverage_check.h"

#include "watch/checks/subjects.h"

namespace launchcheck {

bool CoverageCheck::is_first(const std::string& symbol, Gap gap) {
    const std::scoped_lock lock{mutex_};
    return told_.emplace(symbol, gap).second;
}

void CoverageCheck::account_for(const std::string& symbol, const void* handle, const Device* device, Gap gap) {
    const auto kernel = state.kernels.find(handle).value_or(Registration{}).kernel;
    auto entry = coverage_for(gap);
    if (kernel && device) return add_coverage(*this, subject_of(*this, *kernel->on(*device)), std::move(entry));
    auto origin = origin_of(symbol, kernel.get());
    if (provider_of(origin, settings)) return;
    entry.kernel = std::move(origin.name);
    journal.add_coverage(std::move(entry));
}

void CoverageCheck::on(const event::KernelAccepted& accepted) {
    const auto& call = accepted.attempt.call;
    const auto* known = accepted.known;
    // The driver refuses some nodes only when their graph is instantiated.
    if (known && !(call.launch.graph_node && breaks_a_rule({call.launch, known->kernel, *known->device}))) return;
    const auto registration = state.kernels.find(call.handle);
    const auto symbol = registration ? registration->kernel->symbol : "";
    const auto gap = known ? Gap::refused : Gap::undescribed;
    if (is_first(symbol, gap)) account_for(symbol, call.handle, known ? known->device : nullptr, gap);
}

void CoverageCheck::on(const event::LaunchRefused& refused) {
    if (refused.symbol.empty() || !is_first(refused.symbol, Gap::refused)) return;
    const auto* device = rules_can_cause(refused.error) ? state.machine.current_device() : nullptr;
    account_for(refused.symbol, refused.attempt.call.handle, device, Gap::refused);
}

}  // namespace launchcheck
