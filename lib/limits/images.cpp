// no-kernel-image, ptx-version and ptx-compile.

#include "limits/images.h"

#include "model/catalogue.h"

namespace launchcheck {
namespace {

std::string subject(const LoadFacts& facts) { return facts.library.empty() ? "the image" : facts.library; }

std::string what_it_holds(const Holdings& holdings) {
    std::vector<std::string> machine_code;
    std::vector<std::string> ptx;
    for (const auto& [target, held] : holdings) {
        const auto name = target.architecture();
        if (target.is_ptx()) {
            ptx.push_back(format("PTX {} for {}", held.ptx_version.value_or(PtxVersion{}).name(), name));
        } else {
            machine_code.push_back(name);
        }
    }
    return format("It holds {}, and {}.",
                  machine_code.empty() ? "no machine code" : "machine code for " + listed(machine_code),
                  ptx.empty() ? "no PTX" : listed(ptx));
}

std::string why_it_does_not_run(const Target& target, ComputeCapability device) {
    const auto name = target.architecture();
    if (target.reach == Target::Reach::architecture)
        return format("Code for {} runs on that one architecture alone.", name);
    if (target.capability > device) {
        return format("Code for {} does not run on an older {}.", name,
                      target.capability.major == device.major ? "minor version" : "GPU");
    }
    if (is_tegra(target.capability) || is_tegra(device))
        return format("Code for {} does not run on {}: a Tegra, as in a Jetson, shares none with other GPUs.", name,
                      architecture_name(device));
    return format("{} for {} runs only on compute capability {}.x, from {} on.",
                  target.reach == Target::Reach::family ? "Code" : "Machine code", name, target.capability.major,
                  to_text(target.capability));
}

// The newest that is not newer than the GPU, or else the oldest.
Target nearest_target(const Holdings& holdings, ComputeCapability device) {
    auto nearest = holdings.begin()->first;
    for (const auto& [target, held] : holdings) {
        if (target.capability <= device) nearest = target;
    }
    return nearest;
}

std::string toolkit_for(ComputeCapability device) {
    if (device == ComputeCapability{10, 1}) return " That needs CUDA 12.8 or 12.9: CUDA 13 calls this GPU sm_110.";
    if (device >= ComputeCapability{7, 5} || device.major < 3) return "";
    const int last = device.major >= 5 ? 12 : device >= ComputeCapability{3, 5} ? 11 : 10;
    return format(" That needs CUDA {} or older: CUDA {} no longer builds for this GPU.", last, last + 1);
}

std::string build_flags(ComputeCapability device) {
    const auto number = format("{}{}", device.major, device.minor);
    return format(
        "Build it for sm_{0} too. nvcc: add -gencode arch=compute_{0},code=sm_{0}. CMake: add {0} to "
        "CMAKE_CUDA_ARCHITECTURES. PyTorch: add {1} to TORCH_CUDA_ARCH_LIST.{2}",
        number, to_text(device), toolkit_for(device));
}

std::optional<PtxVersion> usable_ptx(const LoadFacts& facts) {
    std::optional<PtxVersion> version;
    for (const auto& [target, held] : facts.holdings) {
        if (target.is_ptx() && target.runs_on(facts.capability)) version = held.ptx_version.value_or(PtxVersion{});
    }
    return version;
}

Finding no_kernel_image(const LoadFacts& facts) {
    auto finding = finding_of(rule::no_kernel_image,
                              format("{} has no code for {}", subject(facts), architecture_name(facts.capability)));
    finding.fix = {build_flags(facts.capability)};
    if (facts.holdings.empty()) return finding;
    const auto nearest = nearest_target(facts.holdings, facts.capability);
    if (nearest.runs_on(facts.capability)) return finding;
    finding.notes.push_back(why_it_does_not_run(nearest, facts.capability));
    if (nearest.reach != Target::Reach::usual) {
        finding.fix->text +=
            format(" Code that uses the special instructions of {} needs another version for this GPU.",
                   nearest.architecture());
    }
    return finding;
}

Finding ptx_version(const LoadFacts& facts) {
    const auto version = usable_ptx(facts);
    auto finding = finding_of(rule::ptx_version,
                              format("{} needs {}, and this driver compiles {}", subject(facts),
                                     version ? "PTX " + version->name() : "newer PTX",
                                     facts.newest_ptx ? "PTX up to " + facts.newest_ptx->name() : "only older PTX"));
    finding.notes.push_back(
        format("With no machine code for {}, the driver has to compile the PTX. A newer toolkit's machine code runs on "
               "an older driver of the same major version, but its PTX does not.",
               architecture_name(facts.capability)));
    finding.fix = {build_flags(facts.capability) + " Or update the driver to the toolkit's version."};
    return finding;
}

Finding ptx_compile(const LoadFacts& facts) {
    constexpr std::size_t most_lines = 20;  // The first errors cause the later ones.
    auto finding = finding_of(rule::ptx_compile, format("the driver could not compile the PTX of {} for {}",
                                                        subject(facts), architecture_name(facts.capability)));
    for (const auto line : split(facts.jit_log, '\n')) {
        if (!line.empty() && finding.notes.size() < most_lines) finding.notes.push_back(format("JIT: {}", line));
    }
    if (finding.notes.empty()) finding.notes.emplace_back("The compiler's log could not be had.");
    return finding;
}

}  // namespace

bool is_image_error(CudaError error) {
    return error.code == error::no_binary_for_gpu || error.code == error::invalid_ptx ||
           error.code == error::unsupported_ptx_version;
}

Finding image_finding(const LoadFacts& facts, std::optional<CudaError> error) {
    const bool has_ptx = usable_ptx(facts).has_value();
    const int code = error ? error->code : has_ptx ? error::unsupported_ptx_version : error::no_binary_for_gpu;
    // The driver calls PTX text for a newer GPU invalid.
    const bool compiled = code == error::invalid_ptx && (has_ptx || facts.holdings.empty());
    auto finding = code == error::unsupported_ptx_version ? ptx_version(facts)
                   : compiled                             ? ptx_compile(facts)
                                                          : no_kernel_image(facts);
    if (!facts.holdings.empty()) finding.notes.insert(finding.notes.begin(), what_it_holds(facts.holdings));
    finding.device = facts.device;
    finding.library = facts.library;
    return finding;
}

}  // namespace launchcheck
