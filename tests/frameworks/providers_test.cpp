#include "frameworks/providers.h"

#include <doctest/doctest.h>

#include <ostream>

using namespace launchcheck;

namespace {

std::string whose(const KernelOrigin& origin) { return provider_of(origin).value_or("own"); }

const std::string packages = "/venv/lib/python3.12/site-packages/";

}  // namespace

TEST_CASE("a kernel in a file belongs to whoever installed that file") {
    CHECK(whose({"scale(float*)", "/home/me/app"}) == "own");
    CHECK(whose({"scale(float*)", "/home/me/.cache/torch_extensions/py312/ops/ops.so"}) == "own");
    CHECK(whose({"scale(float*)", "/home/me/libcublas_tests/app"}) == "own");
    CHECK(whose({"gemm", "/opt/cuda/lib64/libcublasLt.so.13"}) == "cuBLAS");
    CHECK(whose({"resize", "/opt/cuda/lib64/libnppig.so.13"}) == "NVIDIA");
    CHECK(whose({"fill", "/home/me/pytorch/torch/lib/libtorch_cuda.so"}) == "PyTorch");
    CHECK(whose({"paged", packages + "vllm/_C.abi3.so"}) == "vllm");
    CHECK(whose({"flash", packages + "flash_attn_2_cuda.cpython-312.so"}) == "flash_attn_2_cuda");
}

TEST_CASE("NVIDIA's templates are not the user's, although they lie in the user's program") {
    CHECK(whose({"void cub::CUB_300001::detail::reduce::DeviceReduceKernel<int>(int*)", "/home/me/app"}) == "CUB");
    CHECK(whose({"void Kokkos::Impl::cuda_parallel_launch_local_memory<Body>(Body)", "/home/me/app"}) == "own");
    CHECK(whose({"void mine<cub::Sum>(int*)", "/home/me/app"}) == "own");
}

TEST_CASE("a kernel that is compiled at run time goes by its source, its name and what launches it") {
    const std::string triton = "/home/me/.triton/cache/AB/__triton_launcher.so";
    CHECK(whose({"add", "", "/home/me/add.py", triton}) == "own");
    CHECK(whose({"add", "", packages + "liger/ops.py", triton}) == "liger");
    CHECK(whose({"triton_", "", "/tmp/torchinductor_me/ab/cab.py", triton}) == "Inductor");
    CHECK(whose({"triton_poi_fused_add_0", "", "/scratch/ab/cab.py", triton}) == "Inductor");
    const auto cupy = packages + "cupy_backends/cuda/api/driver.so";
    CHECK(whose({"mine", "", "", cupy}) == "own");
    CHECK(whose({"cupy_add__float32", "", "", cupy}) == "CuPy");
    CHECK(whose({"loop_fusion", "", "", packages + "jax_plugins/xla_cuda13/xla_cuda_plugin.so"}) == "JAX");
}

TEST_CASE("--own goes by a part of the path of the library or of the source") {
    const KernelOrigin origin{"paged", packages + "vllm/_C.so", "/build/csrc/paged.cu"};
    CHECK(is_claimed(origin, {"other", "vllm"}));
    CHECK(is_claimed(origin, {"csrc/*.cu"}));
    CHECK(!is_claimed(origin, {"paged.so"}));
}

TEST_CASE("only a framework's allocation of a round size is a pool") {
    const auto cupy = packages + "cupy_backends/cuda/api/runtime.so";
    CHECK(pool_of(cupy, 4096).value().framework == "CuPy");
    CHECK(!pool_of(cupy, 4000));
    CHECK(!pool_of("/home/me/app", 4096));
}
