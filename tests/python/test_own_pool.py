"""A program that cuts its buffers out of one allocation, with and without NVTX's memory annotations."""

import re
from pathlib import Path

import pytest
from running import ON_GPU, REPOSITORY, built_app, configured, launchcheck, verdicts, watched

ANNOUNCE = re.search(r"```cpp\n(#include <nvtx3.*?)```", (REPOSITORY / "docs/limits.md").read_text(), re.S)[1]
PROGRAM = """
#include <string>

__global__ void twice(const float* in, float* out) { out[threadIdx.x] = 2 * in[threadIdx.x % 128]; }

int main(int, char** words) {
    const std::string how = words[1];
    float* pool = nullptr;
    cudaMalloc(&pool, 4096);
    cudaMemsetAsync(pool, 0, 4096);
    const nvtxMemVirtualRangeDesc_t all{4096, pool}, larger{1024, pool};
    const nvtxMemHeapDesc_t description{NVTX_EXT_COMPATID_MEM, sizeof description, 0,
        NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, sizeof all, &all};
    const auto heap = nvtxMemHeapRegister(nullptr, &description);
    announce(pool, 512), announce(pool + 512, 512);
    const nvtxMemRegionsResizeBatch_t resize{NVTX_EXT_COMPATID_MEM, sizeof resize, NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
        1, sizeof larger, &larger};
    const nvtxMemRegionRef_t region{pool};
    const nvtxMemRegionsUnregisterBatch_t end{NVTX_EXT_COMPATID_MEM, sizeof end, NVTX_MEM_REGION_REF_TYPE_POINTER,
        1, sizeof region, &region};
    if (how == "resized") nvtxMemRegionsResize(nullptr, &resize);
    if (how == "unregistered") nvtxMemRegionsUnregister(nullptr, &end);
    if (how == "neighbour") announce(pool + 128, 512);
    if (how == "reset") nvtxMemHeapReset(nullptr, heap);
    twice<<<1, std::stoi(words[2])>>>(pool + 512, pool);
    cudaDeviceSynchronize();
    nvtxMemHeapUnregister(nullptr, heap);
}
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory, on_gpu):
    if not (Path(configured("NVCC")).resolve().parents[1] / "include/nvtx3/nvToolsExtMem.h").exists():
        pytest.skip("this toolkit has no nvToolsExtMem.h")
    return built_app(tmp_path_factory.mktemp("pool"), ANNOUNCE + PROGRAM, "-arch=sm_90", "app.cu", on_gpu=on_gpu)


@pytest.mark.parametrize(
    ("how", "threads", "found", "cause"),
    [
        ("announced", 128, [], None),
        ("announced", 129, ["error[buffer-overrun]"], None),
        ("neighbour", 205, ["error[buffer-overrun]"], None),
        ("resized", 256, [], None),
        ("resized", 257, ["error[buffer-overrun]"], None),
        ("unregistered", 129, [], "unknown-buffer"),
        ("reset", 129, [], "unknown-buffer"),
    ],
)
def test_a_region_has_its_own_bounds(app, on_gpu, how, threads, found, cause):
    report = watched("--nvtx-pools", app, how, threads, env=ON_GPU if on_gpu else {})[1]
    (entry,) = report["coverage"]
    assert (verdicts(report), entry["bounds"].get("cause"), "shares_allocation" in entry) == (found, cause, False)


def test_two_pointers_into_one_allocation_get_a_line_that_fails_no_job(app, on_gpu):
    result = launchcheck("run", "--require-checked", app, "announced", 129, env=ON_GPU if on_gpu else {})
    assert result.returncode == 0
    assert "twice: two arguments point into one allocation" in result.stderr
