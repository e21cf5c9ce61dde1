#include "errors/advice.h"

namespace launchcheck {
namespace {

struct CauseRow {
    int code;
    Cause cause;
};

// For each code, the likeliest first.
constexpr auto causes = std::to_array<CauseRow>({
    {1, {"Dynamic shared memory is over 48 KiB, and the kernel did not opt in.", "shared-opt-in"}},
    {1, {"The block has more than 1024 threads in all.", "block-threads"}},
    {1, {"grid.y or grid.z is over 65535.", "grid-dimension"}},
    {1, {"A dimension is 0, as for an empty input.", "zero-dimension"}},
    {1, {"Shared memory is over what this GPU has for a block.", "shared-limit"}},
    {1, {"The block is over the kernel's __launch_bounds__.", "launch-bounds"}},
    {1, {"block.z is over 64.", "block-dimension"}},
    {1, {"The kernel was compiled for another block size.", "required-block"}},
    {1, {"The kernel's arguments are missing.", "parameters"}},
    {1, {"It was not a launch, but a copy or another call with a bad pointer or size.", "failed-call"}},
    {2, {"An allocation asked for more than is free.", "failed-call"}},
    {2,
     {"The kernel needs much local memory, which is reserved for every thread that the GPU can hold.", "local-memory"}},
    {3, {"The process was forked after its parent had initialised CUDA. Start workers with spawn.", "forked-process"}},
    {3, {"The driver API was called before cuInit.", "no-context"}},
    {9, {"A dimension is 0, as for an empty input.", "zero-dimension"}},
    {9, {"The block has more than 1024 threads in all.", "block-threads"}},
    {9, {"grid.y or grid.z is over 65535.", "grid-dimension"}},
    {9, {"Grid and block were passed in the wrong order.", "swapped-grid-block"}},
    {9, {"block.z is over 64.", "block-dimension"}},
    {98, {"The kernel was built for other GPUs.", "no-kernel-image"}},
    {98, {"The pointer that was launched is not that of a __global__ function."}},
    {200, {"The image is damaged or cut short, or was made by a toolkit too new for the driver."}},
    {201, {"A new thread launched through the driver API without making a context current.", "no-context"}},
    {209, {"The program or one of its libraries was built without this GPU's architecture.", "no-kernel-image"}},
    {209, {"It was built for a target such as sm_90a, which runs on that one architecture alone.", "no-kernel-image"}},
    {218, {"The PTX is for a newer architecture than this GPU's.", "no-kernel-image"}},
    {218, {"The PTX has an error, or its kernel declares too much shared memory.", "ptx-compile"}},
    {222,
     {"There is no machine code for this GPU, and the toolkit is newer than the driver. Build for this GPU.",
      "ptx-version"}},
    {400, {"The function and the stream belong to different contexts or GPUs.", "wrong-context"}},
    {400, {"The function is null, or its module was unloaded.", "stale-handle"}},
    {700, {"An index ran past the end of a buffer or of shared memory.", "kernel-fault"}},
    {700, {"An argument is null, freed, in host memory or on another GPU.", "bad-pointer"}},
    {700, {"The kernel uses dynamic shared memory and was given none.", "kernel-fault"}},
    {701, {"The block needs too many registers: those of one thread, times the number of threads.", "registers"}},
    {701, {"The packed buffer of arguments is larger than the kernel's parameters.", "parameters"}},
    {702, {"The kernel does too much in one launch for a GPU that drives a display."}},
    {702, {"The kernel never ends."}},
    {709, {"The device was reset while its streams or kernels were still in use.", "stale-handle"}},
    {710,
     {"An index was out of range, such as a class label or an embedding's index. The assert's message says which.",
      "kernel-fault"}},
    {714, {"Recursion went deeper than the stack allows, or a write ran past a local array."}},
    {715, {"A function pointer is bad, or an instruction of this architecture was given operands that it refuses."}},
    {715,
     {"A TMA copy was given a tensor map that is bad, is all zeros because its encoding failed, or was changed while "
      "in use.",
      "tensor-map"}},
    {716,
     {"A pointer was cast to a wider type, such as float4, at an offset that is not a multiple of its size.",
      "bad-pointer"}},
    {717, {"An atomic was used on local memory."}},
    {718, {"A function pointer or a virtual call came from the host."}},
    {719, {"The kernel trapped.", "kernel-fault"}},
    {719, {"An index ran past the end of shared or global memory, which older GPUs report in this way."}},
    {719, {"A thread's stack overflowed, as in a deep recursion. cudaLimitStackSize sets its size.", "kernel-fault"}},
    {720, {"The grid has more blocks than all multiprocessors can hold at once.", "cooperative-grid"}},
    {720, {"Not even one block fits, because the kernel did not opt in to more shared memory.", "shared-opt-in"}},
    {720, {"Not even one block fits, because it needs too many registers.", "registers"}},
    {900, {"A synchronisation, an allocation or a blocking copy was made during a capture.", "capture-invalidated"}},
    {901,
     {"An earlier call in the capture failed: a refused launch or a synchronisation. Look for the first error.",
      "capture-invalidated"}},
    {906, {"A library launched on the default stream during a capture.", "capture-invalidated"}},
    {912, {"The grid is not a multiple of the cluster.", "cluster-grid"}},
    {912, {"The cluster has more than 8 blocks, and the kernel did not opt in.", "cluster-size"}},
    {912, {"The kernel was compiled for another cluster size.", "cluster-mismatch"}},
    {912, {"The kernel needs a cluster size and was given none.", "cluster-missing"}},
    {912, {"A dimension of the cluster is 0.", "zero-dimension"}},
});

std::string_view next_command(const ErrorCode& error) {
    constexpr std::array about_images{98, 200, 209, 218, 222};
    if (std::ranges::count(about_images, error.code) != 0) return "launchcheck inspect --device 0 PROGRAM";
    return "launchcheck run PROGRAM";
}

StartDiagnosis hidden_gpus(const StartFacts& facts) {
    const auto& value = *facts.visible_devices;
    const auto variable = format("CUDA_VISIBLE_DEVICES='{}'", value);
    if (facts.error.code == error::invalid_device)
        return {variable + " is no list of GPUs that the driver takes", "Name each GPU once, as in 0,1."};
    const auto count = facts.gpus == 0 ? "" : format(" This machine shows {}.", counted(facts.gpus, "GPU"));
    return {format("no GPU: {} hides every GPU", variable),
            format("Unset it, or list numbers that exist. They count from 0, within a container too.{}", count),
            trimmed(value).empty() || trimmed(value) == "-1"};
}

}  // namespace

ExplainedError explained(const ErrorCode& error) {
    ExplainedError result{.code = error.code,
                          .name = error.name(),
                          .runtime_name = error.runtime_name,
                          .cuda_text = error.cuda_text,
                          .meaning = error.meaning,
                          .old_code = error.old_code,
                          .context_lost = error.fatal};
    for (const auto& row : causes) {
        if (row.code == error.code) result.causes.push_back(row.cause);
    }
    if (!result.causes.empty()) result.next_command = next_command(error);
    return result;
}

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
        return {format("the toolkit's stub, {}, was loaded in place of the driver", facts.library),
                "The stub is only for linking. Take its folder out of LD_LIBRARY_PATH and the program's run path."};
    }
    if (const auto needed = facts.runtime_version.value_or(0) / 1000;
        facts.driver_version && *facts.driver_version / 1000 < needed) {
        return {
            format("the driver is for CUDA {}, and the program's runtime is for CUDA {}",
                   cuda_version_name(*facts.driver_version), needed),
            format("Update the driver, or build or install the program for CUDA {}.", *facts.driver_version / 1000)};
    }
    // A library for forward compatibility differs from the module too, and gives neither of these errors.
    if (code == error::driver_mismatch || code == error::no_forward_compatibility) {
        const auto release = [](const std::string& name) { return name.empty() ? "of an unknown release" : name; };
        return {format("the kernel module is {}, but the driver's library, {}, is {}", release(facts.module_release),
                       facts.library, release(facts.library_release)),
                contains_any(facts.library, {"/compat/", "cuda-compat"})
                    ? "That library is for forward compatibility, which does not cover this GPU or module. Take its "
                      "folder off the library path."
                    : "After an update of the driver, reboot. In a container, use the host's library."};
    }
    const auto returned = format("cuInit returned {}", error_name_and_text(facts.error));
    if (!has_gpu && code == error::no_device)
        return {format("no GPU: the CUDA driver is installed, but this machine shows none, and {}", returned), "",
                true};
    if (has_gpu && !facts.missing_files.empty()) {
        return {format("no GPU can be reached: this process cannot open {}", listed(facts.missing_files)),
                facts.module_release.empty()
                    ? "Load the kernel module: nvidia-modprobe does that. Start a container with --gpus all."
                    : "Start a container with --gpus all. Elsewhere, run nvidia-modprobe -u -c 0, and check who may "
                      "open those files."};
    }
    if (facts.visible_devices && (code == error::no_device || code == error::invalid_device)) return hidden_gpus(facts);
    if (code == error::no_device)
        return {format("no GPU: the CUDA driver is installed, but {}", returned), "See what nvidia-smi says."};
    return {format("the CUDA driver does not start: {}", returned),
            format("Run: launchcheck explain {}", error_name(facts.error))};
}

}  // namespace launchcheck
