#include "limits/other_device.h"

#include "limits/check.h"
#include "limits/effective.h"
#include "limits/images.h"
#include "limits/supported_devices.h"

namespace launchcheck {
namespace {

// How much the program would opt in to there is not known, so it is given all that it can have.
KernelElsewhere with_envelope(Kernel kernel, const Kernel& live, const Device& other, bool is_whole) {
    kernel.max_dynamic_shared = largest_dynamic_shared(kernel, other);
    kernel.non_portable_cluster = live.non_portable_cluster;
    return {kernel, envelope_of(kernel, other), is_whole};
}

void make_warning(Finding& finding, const Device& other) {
    finding.severity = Severity::warning;
    finding.on_other_device = true;
    finding.message.insert(0, format("on {}, ", other.name.empty() ? to_text(other) : other.name));
}

}  // namespace

KernelElsewhere kernel_elsewhere(const Kernel& live, const Device& other) {
    return with_envelope({.symbol = live.symbol, .static_shared = live.static_shared}, live, other, false);
}

KernelElsewhere kernel_elsewhere(const Kernel& live, ImageCode& image, const Device& other) {
    auto there = kernel_elsewhere(live, other);
    // Compilers that run inside a program give a bare cubin or PTX, for the GPU that they find.
    if (!starts_fatbin(image.bytes())) return there;
    const auto& modules = image.modules();
    if (modules_on(modules, other.compute_capability, {}).left_out.size() == modules.size()) {
        there.only_holds = holdings_of(modules);
        return there;
    }
    auto declared = image.declared(live.symbol, other.compute_capability);
    if (!declared) return there;
    if (!declared->static_shared) declared->static_shared = live.static_shared;
    return with_envelope(*declared, live, other, declared->registers.has_value());
}

std::vector<Finding> findings_elsewhere(Launch launch, const KernelElsewhere& there, const Device& other) {
    launch.cooperative = launch.cooperative && there.is_whole;
    auto judgement = judge({launch, there.kernel, other});
    if (!judgement.refusal) return {};
    // A warning on the other GPU is a warning on this one too, so it has been reported.
    std::erase_if(judgement.findings, [](const Finding& finding) { return finding.severity != Severity::error; });
    for (auto& finding : judgement.findings) {
        make_warning(finding, other);
        finding.notes.push_back(
            format("The launch ran here. There it would get {}, unless the program adapts it to its GPU.",
                   error_name({*judgement.refusal})));
    }
    return std::move(judgement.findings);
}

Finding no_code_elsewhere(const std::string& library, const Holdings& holdings, const Device& other) {
    auto finding = image_finding({library, holdings, other.compute_capability, to_text(other)},
                                 CudaError{error::no_binary_for_gpu});
    make_warning(finding, other);
    return finding;
}

}  // namespace launchcheck
