#include "watch/checks/other_device_check.h"

#include <algorithm>
#include <cstdint>

#include "callsite/ownership.h"
#include "model/symbol.h"
#include "watch/checks/surveyed.h"

namespace launchcheck {
namespace {

// cuBLAS and its kin choose each kernel, and its shape, for the GPU that they find.
bool is_chosen_by_nvidia(const Trace& trace) {
    return std::ranges::any_of(trace.addresses, [](std::uintptr_t address) {
        const auto module = module_at(address);
        return module && is_nvidia_library(module->name()) && !contains_any(module->name(), {"libcuda", "libcupti"});
    });
}

}  // namespace

OtherDeviceCheck::Kernels OtherDeviceCheck::port(const KnownKernel& known, const LoadedKernel& kernel) {
    Kernels ported;
    auto& counts = journal.counts();
    if (is_chosen_by_nvidia(capture_trace())) {
        counts.add(&Totals::also_on_skipped, settings.also_on.size());
        return ported;
    }
    auto live = known.kernel;
    live.symbol = kernel.symbol;
    const auto library = kernel.image ? kernel.image->library() : "";
    // PyTorch builds an extension with nvcc when it is first used, for the GPU that it finds.
    const bool is_prebuilt = kernel.image && !contains_any(library, {"/torch_extensions/"});
    for (const auto& device : settings.also_on) {
        auto read = is_prebuilt
                        ? kernel.image->read([&](ImageCode& image) { return kernel_elsewhere(live, image, device); })
                        : std::nullopt;
        auto there = read ? std::move(*read) : kernel_elsewhere(live, device);
        // A framework that has no code for a kernel on some GPU uses another kernel there.
        if (there.only_holds && is_installed(library)) {
            counts.add(&Totals::also_on_skipped);
            continue;
        }
        if (there.only_holds) report_missing_code(library, *there.only_holds, device);
        counts.add(there.is_whole ? &Totals::also_on_judged : &Totals::also_on_partly_judged);
        ported.emplace_back(&device, std::move(there));
    }
    return ported;
}

void OtherDeviceCheck::report_missing_code(const std::string& library, const Holdings& holdings, const Device& device) {
    if (const std::scoped_lock lock{mutex_}; !without_code_.emplace(library, &device).second) return;
    reporter.report({no_code_elsewhere(library, holdings, device)});
}

std::vector<Finding> OtherDeviceCheck::judge_launch(const Ported& ported, const Launch& launch,
                                                    const Trace* trace) const {
    std::vector<Finding> findings;
    for (const auto& [device, there] : ported.kernels)
        std::ranges::move(findings_elsewhere(launch, there, *device), std::back_inserter(findings));
    return reporter.completed(std::move(findings), {}, trace);
}

void OtherDeviceCheck::on(const event::KernelAccepted& accepted) {
    const auto record = settings.also_on.empty() ? nullptr : surveyed_kernel(*this, accepted);
    if (!record) return;
    const auto& call = accepted.attempt.call;
    auto& ported = record->of_architecture.get<Ported>([&] { return Ported{port(*accepted.known, record->kernel)}; });
    if (std::ranges::all_of(ported.kernels, [&](const auto& each) { return each.second.envelope.holds(call.launch); }))
        return;

    // The program goes on with such a launch, perhaps millions of times, so it is judged once for each place.
    constexpr std::size_t most_remembered = 64;
    const auto* trace = state.tracer.here(call.handle);
    if (!trace) return journal.add(judge_launch(ported, call.launch, nullptr));
    const std::scoped_lock lock{ported.mutex};
    if (ported.judged.size() == most_remembered) ported.judged.clear();
    auto found = ported.judged.find({call.launch, trace});
    if (found == ported.judged.end())
        found = ported.judged.emplace(std::pair{call.launch, trace}, judge_launch(ported, call.launch, trace)).first;
    journal.add(found->second);
}

}  // namespace launchcheck
