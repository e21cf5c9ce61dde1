#include "devices/built_in.h"

#include <algorithm>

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

// From the tables of the CUDA Programming Guide's editions, cuda_occupancy.h, CCCL's arch_traits.h and public device
// listings. Only the 9.0 row has been checked against hardware.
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
    {{8, 8},  1536,    16,     65536,     65536,      255,        101376,   102400},
    {{8, 9},  1536,    24,     65536,     65536,      255,        101376,   102400},
    {{9, 0},  2048,    32,     65536,     65536,      255,        232448,   233472},
    {{10, 0}, 2048,    32,     65536,     65536,      255,        232448,   233472},
    {{10, 1}, 1536,    24,     65536,     65536,      255,        232448,   233472},
    {{10, 3}, 2048,    32,     65536,     65536,      255,        232448,   233472},
    {{10, 7}, 1024,    16,     65536,     65536,      255,        232448,   233472},
    {{11, 0}, 1536,    24,     65536,     65536,      255,        232448,   233472},
    {{12, 0}, 1536,    24,     65536,     65536,      255,        101376,   102400},
    {{12, 1}, 1536,    24,     65536,     65536,      255,        101376,   102400},
});
// clang-format on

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

void fill_from_architecture(DeviceSheet& sheet) {
    const auto capability = sheet.compute_capability;
    const auto device = built_in_device(capability);
    if (!device) return;
    auto known = sheet_of(*device).limits;
    const bool first_generation = capability.major == 1;
    known[Limit::local_per_thread] = {{first_generation ? 16384U : 524288U}};
    known[Limit::parameter_bytes] = {{first_generation ? 256U : capability.major < 7 ? 4096U : 32764U}};
    known.try_emplace(Limit::portable_cluster_blocks, LimitValue{{8}});
    for (const auto& [limit, entry] : known) sheet.limits.try_emplace(limit, LimitValue{entry.value, true});
}

}  // namespace launchcheck
