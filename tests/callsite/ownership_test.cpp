#include "callsite/ownership.h"

#include <doctest/doctest.h>

#include <vector>

using namespace launchcheck;

namespace {

Frame in(const char* function, const char* file = "") { return {.file = file, .function = function}; }

std::size_t users(const std::vector<Frame>& frames, const char* kernel = "scale(float*)") {
    return first_users_frame(frames, kernel);
}

}  // namespace

TEST_CASE("a static runtime, the stub and the kernel's host function are not the user's") {
    CHECK(users({in(""), in("cudaLaunchKernel"), in("__device_stub__Z5scalePf(float*)"), in("scale(float*)"),
                 in("main")}) == 4);
    CHECK(users({in("__device_stub__Z5scalePf(float*)"), in("scale"), in("main")}) == 2);
}

TEST_CASE("where a tail call left no host function, an overload of the kernel's name is the user's") {
    CHECK(users({in("__device_stub__Z5scalePf(float*)"), in("scale(Tensor&)"), in("main")}) == 1);
}

TEST_CASE("libraries of templates are passed over, by namespace or by header") {
    CHECK(users({in("cudaLaunchKernel"), in("void Kokkos::Impl::CudaParallelLaunch<Body>::launch_kernel()"),
                 in("parallel_for<main()::<lambda(int)> >", "/opt/kokkos/Kokkos_Parallel.hpp"), in("main")}) == 3);
    CHECK(users({in("cudaError cub::CUB_300::DeviceFor::Bulk<int>(int)"),
                 in("for_each", "/cuda/include/cccl/thrust/for_each.h"), in("main")}) == 2);
}

TEST_CASE("the user's names and folders may look like CUDA's") {
    CHECK(users({in("cudaLaunchKernel"), in("cudaGraphsManual(int)", "/home/cub/thrust/main.cu")}) == 1);
    CHECK(users({in("thrust::pair<int, int> mine()")}) == 0);
    CHECK(!is_nvidia_library("libcuda_kernels.so"));
    CHECK(is_nvidia_library("libcudart-d0da41ae.so.11.0"));
}

TEST_CASE("installed and generated Python is not the user's") {
    const auto is_users = [](const Frame& frame) { return first_users_python({&frame, 1}) == 0; };
    for (const auto* file :
         {"/venv/lib/python3.12/site-packages/torch/nn/functional.py", "/usr/lib/python3.11/runpy.py",
          "/tmp/torchinductor_me/ab/code.py", "<frozen importlib._bootstrap>"}) {
        CHECK(!is_users(in("", file)));
    }
    for (const auto* file : {"/home/me/train.py", "<string>", "/tmp/ipykernel_1/2.py"}) CHECK(is_users(in("", file)));
}

TEST_CASE("code from a string is the user's, unless it is a function that a file calls") {
    const Frame made{"<string>", 5, "launcher"};
    const Frame library{"/venv/site-packages/torch/_inductor/runtime/triton_heuristics.py"};
    CHECK(first_users_python(std::vector{made, library, Frame{"train.py"}}) == 2);
    CHECK(first_users_python(std::vector{made, library, Frame{"<string>", 1, "<module>"}}) == 2);
    CHECK(first_users_python(std::vector{made, Frame{"train.py"}}) == 1);  // As in Triton 2.1.
    const Frame script{"<string>", 1, "<module>"};
    CHECK(first_users_python(std::vector{made, script, Frame{"train.py"}}) == 0);
    CHECK(first_users_python(std::vector{script, Frame{"train.py"}}) == 0);
}

TEST_CASE("Triton's launchers are not the user's, wherever its cache is") {
    CHECK(is_installed("/scratch/cache/AB/cuda_utils.cpython-312-x86_64-linux-gnu.so"));
    CHECK(is_installed("/scratch/cache/AB/__triton_launcher.so"));
    CHECK(!is_installed("/project/cuda_utils.py"));
}

TEST_CASE("device code from a toolkit's headers is a library's, wherever the toolkit lies") {
    for (const auto* file :
         {"/opt/x/include/cub/warp/warp_reduce.cuh", "/opt/x/include/sm_30_intrinsics.hpp",
          "/cuda/targets/x86_64-linux/include/mma.h", "/usr/include/stdio.h", "__nv_nvrtc_builtin.h"})
        CHECK(is_library_header(file));
    for (const auto* file : {"/home/me/include/tiles.cuh", "/home/me/cub/main.cu", "kernel.cu"})
        CHECK(!is_library_header(file));
}

TEST_CASE("a template kernel's host function is not its launch") {
    const auto* kernel = "void fill<float>(float*)";
    CHECK(first_frame_past_cuda(std::vector{Frame{.function = kernel}, Frame{.function = "run()"}}, kernel) == 1);
    const std::vector with_lambda{Frame{.function = "__wrapper__device_stub_each<F>(F&)"},
                                  Frame{.function = "void each<__nv_dl_wrapper_t<T> >(__nv_dl_wrapper_t<T>)"},
                                  Frame{.function = "main"}};
    CHECK(first_frame_past_cuda(with_lambda, "void each<main::{lambda()#1}>(main::{lambda()#1})") == 2);
    for (const std::string name : {"scan<(Mode)1>", "scan<(char)65>", "scan<(anonymous namespace)::Add>"}) {
        const std::vector frames{Frame{.function = "__wrapper__device_stub_" + name}, Frame{.function = name},
                                 Frame{.function = "main"}};
        CHECK(first_frame_past_cuda(frames, "void " + name + "(float*)") == 2);
    }
    // A program on the driver's interface may name its own function as its kernel.
    CHECK(first_frame_past_cuda(std::vector{Frame{.function = "fill"}, Frame{.function = "main"}}, "fill") == 0);
}
