#include "watch/other_device_watch.h"

#include <algorithm>
#include <cstdint>

#include "callsite/ownership.h"
#include "model/symbol.h"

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

std::shared_ptr<OtherDeviceWatch::Ported> OtherDeviceWatch::port(const KnownKernel& known, const KernelState& state) {
    auto ported = std::make_shared<Ported>();
    auto& counts = reporter_.journal().counts();
    const auto trace = capture_trace();
    if (is_chosen_by_nvidia(trace)) {
        counts.add(&Totals::also_on_skipped, devices_.size());
        return ported;
    }
    auto live = known.kernel;
    live.symbol = state.symbol;
    const auto library = state.image ? state.image->library : "";
    // PyTorch builds an extension with nvcc when it is first used, for the GPU that it finds.
    const bool is_prebuilt = state.image && !contains_any(library, {"/torch_extensions/"});
    for (const auto& device : devices_) {
        auto read = is_prebuilt
                        ? read_image(*state.image, [&](Bytes image) { return kernel_elsewhere(live, image, device); })
                        : std::nullopt;
        auto there = read ? std::move(*read) : kernel_elsewhere(live, device);
        // A framework that has no code for a kernel on some GPU uses another kernel there.
        if (there.only_holds && is_installed(library)) {
            counts.add(&Totals::also_on_skipped);
            continue;
        }
        if (there.only_holds) report_missing_code(library, *there.only_holds, device, trace);
        counts.add(there.is_whole ? &Totals::also_on_judged : &Totals::also_on_partly_judged);
        ported->kernels.emplace_back(&device, std::move(there));
    }
    return ported;
}

void OtherDeviceWatch::report_missing_code(const std::string& library, const Holdings& holdings, const Device& device,
                                           const Trace& trace) {
    if (const std::scoped_lock lock{mutex_}; !without_code_.emplace(library, &device).second) return;
    reporter_.report({no_code_elsewhere(library, holdings, device)}, trace);
}

std::vector<Finding> OtherDeviceWatch::judge_launch(const Ported& ported, const Launch& launch, const Trace& trace) {
    std::vector<Finding> findings;
    for (const auto& [device, there] : ported.kernels)
        std::ranges::move(findings_elsewhere(launch, there, *device), std::back_inserter(findings));
    return reporter_.located(std::move(findings), trace);
}

void OtherDeviceWatch::accepted(const LaunchCall& call, const KnownKernel& known,
                                const std::shared_ptr<KernelState>& state) {
    const auto ported = ported_.at(state, *known.device, [&] { return port(known, *state); });
    if (std::ranges::all_of(ported->kernels, [&](const auto& each) { return each.second.envelope.holds(call.launch); }))
        return;

    // The program goes on with such a launch, perhaps millions of times, so it is judged once for each place.
    constexpr std::size_t most_remembered = 64;
    const auto* trace = reporter_.tracer().here(call.handle);
    if (!trace) return reporter_.journal().add(judge_launch(*ported, call.launch, capture_trace()));
    const std::scoped_lock lock{ported->mutex};
    if (ported->judged.size() == most_remembered) ported->judged.clear();
    auto found = ported->judged.find({call.launch, trace});
    if (found == ported->judged.end())
        found = ported->judged.emplace(std::pair{call.launch, trace}, judge_launch(*ported, call.launch, *trace)).first;
    reporter_.journal().add(found->second);
}

}  // namespace launchcheck
