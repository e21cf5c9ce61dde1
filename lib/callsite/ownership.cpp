#include "callsite/ownership.h"

#include <algorithm>

#include "model/symbol.h"
#include "model/text.h"

namespace launchcheck {
namespace {

// A static runtime's own functions have scrambled names or none, so it is known by its entry points.
bool is_runtime_entry(const Frame& frame) {
    // A function of the user's with such a name has a line, or else a signature.
    const bool is_bare = !frame.line && frame.function.find('(') == std::string::npos;
    if (is_bare &&
        starts_with_any(frame.function, {"cudaMem", "cudaMalloc", "cudaFree", "cudaHost", "cudaStream", "cudaEvent",
                                         "cudaDevice", "cudaGraph", "cudaGet", "cudaSetDevice", "cudaFunc", "cudaPeek",
                                         "cudaPointer", "cudaOccupancy", "cudaLibrary"}))
        return true;
    return starts_with_any(
        base_name(frame.function),
        {"cudaLaunchKernel", "cudaLaunchCooperativeKernel", "__cudaLaunchKernel", "cudaFuncSetAttribute",
         "cudaKernelSetAttribute", "cudaGraphAdd", "cudaGraphExec", "cudaGraphInstantiate", "cudaGraphKernelNode",
         "cudaGraphNodeSetParams", "__cudaGetKernel", "__cudart", "libcudart_static_"});
}

// nvcc also gives each kernel a host function of the same name. Debug information may hold that name without the
// parameters, as in "scan<(Mode)1>", and a lambda among its template arguments has another type on the host.
bool is_host_function(const Frame& frame, std::string_view kernel) {
    if (frame.function.empty() || base_name(frame.function) != base_name(kernel)) return false;
    return frame.function == kernel || !frame.function.ends_with(')') ||
           contains_any(frame.function, {"__nv_dl_wrapper_t<", "__nv_hdl_wrapper_t<"});
}

// Where the kernel is not known, its name is in that of its stub: mangled, or for a template as it is.
bool is_host_function_of_a_stub(const Frame& frame, std::span<const Frame> callees) {
    const auto name = base_name(frame.function);
    return !name.empty() && std::ranges::any_of(callees, [&](const Frame& callee) {
        return is_stub(callee) &&
               contains_any(callee.function, {format("{}{}", name.size(), name), format("_stub_{}<", name)});
    });
}

}  // namespace

bool is_stub(const Frame& frame) {
    return contains_any(frame.function, {"__device_stub_"}) || frame.file.ends_with(".cudafe1.stub.c");
}

// A launcher that a library has made with exec comes from "<string>", but so does a script under `python -c` or exec.
std::size_t first_users_python(std::span<const Frame> frames) {
    for (std::size_t i = 0; i < frames.size(); ++i) {
        const auto& file = frames[i].file;
        if (is_installed(file) || starts_with_any(file, {"<frozen ", "<shim>", "<eval_with_key>", "<launchcheck"}))
            continue;
        if (file != "<string>" || i + 1 == frames.size()) return i;
        const auto& caller = frames[i + 1].file;
        if (caller == file || (frames[i].function == "<module>" && !is_installed(caller))) return i;
    }
    return frames.size();
}

std::optional<Frame> library_frame(std::span<const Frame> frames) {
    const Frame* in_pytorch = nullptr;
    for (const auto& frame : frames) {
        if (!is_in_python_package(frame.file) || is_launch_machinery(frame.file)) continue;
        // A model's own line says more than that of the layer which it calls.
        if (!contains_any(frame.file, {"-packages/torch/"})) return frame;
        if (!in_pytorch) in_pytorch = &frame;
    }
    return in_pytorch ? std::optional{*in_pytorch} : std::nullopt;
}

bool may_call_cuda(const LoadedModule& module) {
    return !module.contains(reinterpret_cast<std::uintptr_t>(&is_runtime_entry)) && !is_nvidia_library(module.name()) &&
           module.name() != "libc.so.6";
}

bool may_have_users_code(const LoadedModule& module) {
    return may_call_cuda(module) && (module.is_program() || !is_installed(module.path()));
}

std::size_t first_frame_past_cuda(std::span<const Frame> frames, std::string_view kernel) {
    std::size_t first = 0;
    for (std::size_t i = 0; i < frames.size(); ++i) {
        if (is_stub(frames[i]) || is_runtime_entry(frames[i])) first = i + 1;
    }
    if (first == frames.size()) return first;
    // A template's stub may be inlined into its host function, with no debug information to say so.
    if (first == 0) return frames.front().function == kernel && contains_any(kernel, {"("}) ? 1 : 0;
    const bool is_of_kernel = kernel.empty() ? is_host_function_of_a_stub(frames[first], frames.first(first))
                                             : is_host_function(frames[first], kernel);
    return is_of_kernel ? first + 1 : first;
}

std::size_t first_users_frame(std::span<const Frame> frames, std::string_view kernel) {
    auto first = first_frame_past_cuda(frames, kernel);
    while (first < frames.size() && is_template_library(frames[first])) ++first;
    return first;
}

}  // namespace launchcheck
