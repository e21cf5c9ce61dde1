#include "devices/built_in.h"

#include <algorithm>
#include <array>

namespace launchcheck {
namespace {

struct ArchitectureRow {
    ComputeCapability capability;
    std::uint32_t threads_per_sm;
    std::uint32_t blocks_per_sm;
    std::uint32_t registers_per_sm;
    std::optional<std::uint32_t> registers_per_block;
    std::optional<std::uint32_t> registers_per_thread;
    std::uint32_t shared_per_block_opt_in;
    std::uint32_t shared_per_sm;
};

constexpr std::nullopt_t unknown = std::nullopt;

// From the tables of the CUDA Programming Guide's editions, cuda_occupancy.h and public device listings. Only the 9.0
// row has been checked against hardware.
// clang-format off
constexpr auto architectures = std::to_array<ArchitectureRow>({
    //        threads  blocks  registers  registers   registers   shared    shared
    //        per SM   per SM  per SM     per block   per thread  opt-in    per SM
    {{1, 0},  768,     8,      8192,      unknown,    unknown,    16384,    16384},
    {{1, 1},  768,     8,      8192,      8192,       128,        16384,    16384},
    {{1, 2},  1024,    8,      16384,     16384,      128,        16384,    16384},
    {{1, 3},  1024,    8,      16384,     16384,      128,        16384,    16384},
    {{2, 0},  1536,    8,      32768,     32768,      63,         49152,    49152},
    {{2, 1},  1536,    8,      32768,     32768,      63,         49152,    49152},
    {{3, 0},  2048,    16,     65536,     65536,      63,         49152,    49152},
    {{3, 2},  2048,    16,     65536,     32768,      255,        49152,    49152},
    {{3, 5},  2048,    16,     65536,     65536,      255,        49152,    49152},
    {{3, 7},  2048,    16,     131072,    65536,      255,        49152,    114688},
    {{5, 0},  2048,    32,     65536,     65536,      255,        49152,    65536},
    {{5, 2},  2048,    32,     65536,     65536,      255,        49152,    98304},
    {{5, 3},  2048,    32,     65536,     32768,      255,        49152,    65536},
    {{6, 0},  2048,    32,     65536,     65536,      255,        49152,    65536},
    {{6, 1},  2048,    32,     65536,     65536,      255,        49152,    98304},
    {{6, 2},  2048,    32,     65536,     32768,      255,        49152,    65536},
    {{7, 0},  2048,    32,     65536,     65536,      255,        98304,    98304},
    {{7, 2},  2048,    32,     65536,     65536,      255,        98304,    98304},
    {{7, 5},  1024,    16,     65536,     65536,      255,        65536,    65536},
    {{8, 0},  2048,    32,     65536,     65536,      255,        166912,   167936},
    {{8, 6},  1536,    16,     65536,     65536,      255,        101376,   102400},
    {{8, 7},  1536,    16,     65536,     65536,      255,        166912,   167936},
    {{8, 9},  1536,    24,     65536,     65536,      255,        101376,   102400},
    {{9, 0},  2048,    32,     65536,     65536,      255,        232448,   233472},
    {{10, 0}, 2048,    32,     65536,     65536,      255,        232448,   233472},
    {{10, 3}, 2048,    32,     65536,     65536,      255,        232448,   233472},
    {{11, 0}, 1536,    24,     65536,     65536,      255,        232448,   233472},
    {{12, 0}, 1536,    24,     65536,     65536,      255,        101376,   102400},
    {{12, 1}, 1536,    24,     65536,     65536,      255,        101376,   102400},
});
// clang-format on

constexpr auto products = std::to_array<Product>({
    {"k80", "Tesla K80", {3, 7}, 13},
    {"p100", "Tesla P100", {6, 0}, 56},
    {"gtx-1080-ti", "GeForce GTX 1080 Ti", {6, 1}, 28},
    {"v100", "Tesla V100", {7, 0}, 80},
    {"t4", "Tesla T4", {7, 5}, 40},
    {"rtx-2080-ti", "GeForce RTX 2080 Ti", {7, 5}, 68},
    {"a30", "NVIDIA A30", {8, 0}, 56},
    {"a100", "NVIDIA A100", {8, 0}, 108},
    {"a10", "NVIDIA A10", {8, 6}, 72},
    {"a10g", "NVIDIA A10G", {8, 6}, 80},
    {"a40", "NVIDIA A40", {8, 6}, 84},
    {"rtx-a6000", "NVIDIA RTX A6000", {8, 6}, 84},
    {"rtx-3060", "GeForce RTX 3060", {8, 6}, 28},
    {"rtx-3070", "GeForce RTX 3070", {8, 6}, 46},
    {"rtx-3080", "GeForce RTX 3080 10GB", {8, 6}, 68},
    {"rtx-3090", "GeForce RTX 3090", {8, 6}, 82},
    {"l4", "NVIDIA L4", {8, 9}, 58},
    {"l40s", "NVIDIA L40S", {8, 9}, 142},
    {"rtx-4070", "GeForce RTX 4070", {8, 9}, 46},
    {"rtx-4080", "GeForce RTX 4080", {8, 9}, 76},
    {"rtx-4090", "GeForce RTX 4090", {8, 9}, 128},
    {"h100-pcie", "NVIDIA H100 PCIe", {9, 0}, 114},
    {"h100-sxm", "NVIDIA H100 80GB HBM3", {9, 0}, 132},
    {"h200", "NVIDIA H200", {9, 0}, 132},
    {"gh200", "NVIDIA GH200", {9, 0}, 132},
    {"b200", "NVIDIA B200", {10, 0}, 148},
    {"rtx-5080", "GeForce RTX 5080", {12, 0}, 84},
    {"rtx-5090", "GeForce RTX 5090", {12, 0}, 170},
});

}  // namespace

std::optional<Device> built_in_device(ComputeCapability capability) {
    const auto* row = std::ranges::find(architectures, capability, &ArchitectureRow::capability);
    if (row == architectures.end()) return std::nullopt;
    const auto major = capability.major;
    const std::uint32_t threads = major >= 2 ? 1024 : 512;
    return Device{
        .compute_capability = capability,
        .max_threads_per_block = threads,
        .max_block = {threads, threads, 64},
        .max_grid = {major >= 3 ? 2147483647U : 65535U, 65535, major >= 2 ? 65535U : 1U},
        .max_threads_per_sm = row->threads_per_sm,
        .max_blocks_per_sm = row->blocks_per_sm,
        .registers_per_sm = row->registers_per_sm,
        .registers_per_block = row->registers_per_block,
        .registers_per_thread = row->registers_per_thread,
        .shared_per_block = major >= 2 ? 49152U : 16384U,
        .shared_per_block_opt_in = row->shared_per_block_opt_in,
        .shared_per_sm = row->shared_per_sm,
        .reserved_shared_per_block = major >= 8 ? 1024U : 0U,
        .cooperative_launch = major >= 6,
        .cluster_launch = major >= 9,
    };
}

std::vector<ComputeCapability> built_in_capabilities() {
    std::vector<ComputeCapability> result(architectures.size());
    std::ranges::transform(architectures, result.begin(), &ArchitectureRow::capability);
    return result;
}

std::span<const Product> built_in_products() { return products; }

}  // namespace launchcheck
