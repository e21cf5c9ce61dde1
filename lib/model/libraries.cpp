#include "model/libraries.h"

#include <algorithm>

#include "model/symbol.h"
#include "model/text.h"

namespace launchcheck {
namespace {

// Each list has spaces between its items.
struct KnownLibrary {
    std::string_view name;
    bool is_nvidias = false;
    // An item with a slash is a part of a path. Any other is the start of a file's name, since wheels rename the copies
    // that they bring along, as in libcudart-d0da41ae.so.11.0.
    std::string_view files;
    std::string_view kernels;         // How the names of its own kernels begin.
    std::string_view namespaces;      // Of host code that is compiled into the user's program.
    std::string_view host_headers;    // Parts of the paths of that code.
    std::string_view device_headers;  // What follows the last "include/", since a toolkit may be installed anywhere.
};

// The first row that fits counts.
// clang-format off
constexpr auto known_libraries = std::to_array<KnownLibrary>({
    {.name = "Inductor", .files = "/torchinductor_",
     .kernels = "triton_poi_ triton_red_ triton_per_ triton_tem_ triton_for_"},
    {.name = "PyTorch", .files = "libtorch_cuda libtorch_python libc10_cuda", .kernels = "at::",
     .namespaces = "at:: c10::"},
    {.name = "CuPy", .files = "-packages/cupy/ -packages/cupyx/", .kernels = "cupy_ cupyx_"},
    {.name = "Numba", .files = "/numba/cuda/"},
    {.name = "JAX", .files = "/jaxlib/ /jax_plugins/"},
    {.name = "TensorFlow", .files = "libtensorflow"},
    {.name = "cuBLAS", .is_nvidias = true, .files = "libcublas"},
    {.name = "cuDNN", .is_nvidias = true, .files = "libcudnn"},
    {.name = "cuFFT", .is_nvidias = true, .files = "libcufft"},
    {.name = "cuRAND", .is_nvidias = true, .files = "libcurand", .device_headers = "curand_"},
    {.name = "cuSOLVER", .is_nvidias = true, .files = "libcusolver"},
    {.name = "cuSPARSE", .is_nvidias = true, .files = "libcusparse"},
    {.name = "NCCL", .is_nvidias = true, .files = "libnccl"},
    {.name = "NVIDIA", .is_nvidias = true,
     .files = "libcuda.so libcudart libcupti libcufile libcutensor libcudss libnpp libnvjpeg libnvshmem libnvinfer "
              "libnvblas libnvidia-",
     .namespaces = "cuda::std:: cuda::experimental::",
     .host_headers = "/include/cccl/ /include/cuda/std/ /include/crt/ /include/cuda_runtime",
     .device_headers = "crt/ cccl/ cuda/ cooperative_groups cuda_fp cuda_bf cuda_pipeline cuda_awbarrier sm_ "
                       "device_atomic device_functions texture_ surface_ vector_functions"},
    {.name = "CUB", .kernels = "cub::", .namespaces = "cub::",
     .host_headers = "/cub/device/ /cub/detail/ /include/cub/", .device_headers = "cub/"},
    {.name = "Thrust", .kernels = "thrust::", .namespaces = "thrust::",
     .host_headers = "/thrust/detail/ /thrust/system/ /include/thrust/", .device_headers = "thrust/"},
    {.name = "CUTLASS", .kernels = "cutlass::", .namespaces = "cutlass:: cute::",
     .host_headers = "/include/cutlass/", .device_headers = "cutlass/ cute/"},
    // These have no kernels of their own: all that a kernel of Kokkos or RAJA does is the user's.
    {.name = "Kokkos", .namespaces = "Kokkos::", .host_headers = "/Kokkos_"},
    {.name = "RAJA", .namespaces = "RAJA::"},
    {.name = "the compiler", .namespaces = "std:: __gnu_cxx::", .host_headers = "/include/c++/",
     .device_headers = "c++/ __clang_cuda"},
});
// clang-format on

template <class Fits>
const KnownLibrary* library_with(std::string_view KnownLibrary::*list, const Fits& fits) {
    const auto* found = std::ranges::find_if(known_libraries, [&](const KnownLibrary& library) {
        return !(library.*list).empty() && std::ranges::any_of(split(library.*list, ' '), fits);
    });
    return found == known_libraries.end() ? nullptr : found;
}

const KnownLibrary* library_by_start(std::string_view KnownLibrary::*list, std::string_view text) {
    return library_with(list, [&](std::string_view item) { return text.starts_with(item); });
}

}  // namespace

bool is_nvidia_library(std::string_view name) {
    const auto* library = library_by_start(&KnownLibrary::files, name);
    return library && library->is_nvidias;
}

bool is_in_python_package(std::string_view path) { return contains_any(path, {"/site-packages/", "/dist-packages/"}); }

bool is_launch_machinery(std::string_view path) {
    return contains_any(path, {"-packages/triton/", "-packages/numba", "-packages/cupy", "-packages/cuda/", "/torch/_",
                               "/torch/autograd/", "/torch/cuda/", "/torch/utils/", "/torch/nn/functional.py",
                               "/torch/nn/modules/module.py"});
}

bool is_installed(std::string_view path) {
    return starts_with_any(path, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"}) || is_in_python_package(path) ||
           contains_any(path, {"/lib/python3", "/lib64/python3", "/libffi.so", "/torchinductor_", "/.triton/",
                               "/__triton_launcher", "/cuda_utils.cpython-", "/libstdc++.so"});
}

std::optional<std::string> library_of_file(std::string_view path) {
    const auto* library = library_with(&KnownLibrary::files, [&](std::string_view item) {
        return contains_any(item, {"/"}) ? contains_any(path, {item}) : file_name_of(path).starts_with(item);
    });
    return library ? std::optional<std::string>{library->name} : std::nullopt;
}

std::optional<std::string> library_of_kernel(std::string_view name) {
    const auto* library = library_by_start(&KnownLibrary::kernels, qualified_name(name));
    return library ? std::optional<std::string>{library->name} : std::nullopt;
}

bool is_template_library(const Frame& frame) {
    const auto is_in_path = [&](std::string_view item) { return contains_any(frame.file, {item}); };
    return library_by_start(&KnownLibrary::namespaces, qualified_name(frame.function)) ||
           library_with(&KnownLibrary::host_headers, is_in_path) || frame.file.starts_with("/usr/include/") ||
           is_installed(frame.file);
}

bool is_library_header(std::string_view path) {
    constexpr std::string_view include = "/include/";
    if (is_in_python_package(path) || contains_any(path, {"-linux/include/"}) || path.starts_with("/usr/include/"))
        return true;
    const auto at = path.rfind(include);
    if (at == std::string_view::npos) return path.starts_with("__nv_");  // NVRTC's headers have no folder.
    return library_by_start(&KnownLibrary::device_headers, path.substr(at + include.size())) != nullptr;
}

}  // namespace launchcheck
