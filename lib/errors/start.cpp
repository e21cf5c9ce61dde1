#include "errors/start.h"

#include "model/text.h"

namespace launchcheck {
namespace {

StartDiagnosis hidden_gpus(const StartFacts& facts) {
    const auto& value = *facts.visible_devices;
    const auto variable = text("CUDA_VISIBLE_DEVICES='{}'", value);
    if (facts.error.code == error::invalid_device)
        return {variable + " is no list of GPUs that the driver takes", "Name each GPU once, as in 0,1."};
    const auto count = facts.gpus == 0 ? "" : text(" This machine shows {}.", counted(facts.gpus, "GPU"));
    return {text("no GPU: {} hides every GPU", variable),
            text("Unset it, or list numbers that exist. They count from 0, within a container too.{}", count),
            trimmed(value).empty() || trimmed(value) == "-1"};
}

}  // namespace

StartDiagnosis diagnose_start(const StartFacts& facts) {
    const auto code = facts.error.code;
    const bool has_gpu = facts.gpus > 0 || !facts.module_release.empty() || facts.missing_files.empty();
    if (facts.library.empty()) {
        if (!has_gpu) return {"no CUDA driver (libcuda.so.1) was found, and this machine shows no GPU", "", true};
        return {"no CUDA driver (libcuda.so.1) was found, although this machine has a GPU",
                "Install NVIDIA's driver: the toolkit has none. Start a container with --gpus all, which brings the "
                "host's."};
    }
    if (code == error::stub_library) {
        return {text("the toolkit's stub, {}, was loaded in place of the driver", facts.library),
                "The stub is only for linking. Take its folder out of LD_LIBRARY_PATH and the program's run path."};
    }
    if (const auto needed = facts.runtime_version.value_or(0) / 1000;
        facts.driver_version && *facts.driver_version / 1000 < needed) {
        return {text("the driver is for CUDA {}, and the program's runtime is for CUDA {}",
                     cuda_version_name(*facts.driver_version), needed),
                text("Update the driver, or build or install the program for CUDA {}.", *facts.driver_version / 1000)};
    }
    // A library for forward compatibility differs from the module too, and gives neither of these errors.
    if (code == error::driver_mismatch || code == error::no_forward_compatibility) {
        const auto release = [](const std::string& name) { return name.empty() ? "of an unknown release" : name; };
        return {text("the kernel module is {}, but the driver's library, {}, is {}", release(facts.module_release),
                     facts.library, release(facts.library_release)),
                contains_any(facts.library, {"/compat/", "cuda-compat"})
                    ? "That library is for forward compatibility, which does not cover this GPU or module. Take its "
                      "folder off the library path."
                    : "After an update of the driver, reboot. In a container, use the host's library."};
    }
    const auto returned = text("cuInit returned {}", error_name_and_text(facts.error));
    if (!has_gpu && code == error::no_device)
        return {text("no GPU: the CUDA driver is installed, but this machine shows none, and {}", returned), "", true};
    if (has_gpu && !facts.missing_files.empty()) {
        return {text("no GPU can be reached: this process cannot open {}", listed(facts.missing_files)),
                facts.module_release.empty()
                    ? "Load the kernel module: nvidia-modprobe does that. Start a container with --gpus all."
                    : "Start a container with --gpus all. Elsewhere, run nvidia-modprobe -u -c 0, and check who may "
                      "open those files."};
    }
    if (facts.visible_devices && (code == error::no_device || code == error::invalid_device)) return hidden_gpus(facts);
    if (code == error::no_device)
        return {text("no GPU: the CUDA driver is installed, but {}", returned), "See what nvidia-smi says."};
    return {text("the CUDA driver does not start: {}", returned),
            text("Run: launchcheck explain {}", error_name(facts.error))};
}

}  // namespace launchcheck
