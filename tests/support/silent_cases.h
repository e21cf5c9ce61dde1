// Launches of the kernels in programs/silent.cu and correct.cu, as `launchcheck check` takes them.

#pragma once

#include <string>
#include <vector>

namespace launchcheck::testing {

struct SilentCase {
    std::string kernel;
    std::string grid;
    std::string block;
    std::string arguments;
    std::string rules;
    std::string message;  // A part of the first finding's.
    std::string shared = "0";
};

// clang-format off
inline const std::vector<SilentCase> silent_cases{
    {"unchecked_product", "2,1", "32,32", "buffer:6300,63,25", "buffer-overrun", "of the allocation of argument 0, which has 6300"},
    {"checked_product", "2,1", "32,32", "buffer:6300,63,25"},
    {"cells", "512", "1,256", "buffer:524288,256,512", "unused-dimension", "512 blocks along x do the same work"},
    {"cells", "1,256", "512", "buffer:524288,256,512"},
    {"barrier_for_some", "1", "512", "buffer:2048,400", "divergent-barrier", "thread (511, 0, 0) of block (0, 0, 0) skips a barrier"},
    {"barrier_for_some", "1", "512", "buffer:2048,512"},
    {"exit_before_barrier", "1", "512", "buffer:2048,400", "divergent-barrier", "exits before a barrier"},
    {"add_matrices", "62,62", "16,16", "buffer:4000000,buffer:4000000,1000", "grid-too-small", "992 threads along x, and the kernel's bounds check admits 1000"},
    {"add_matrices", "63,63", "16,16", "buffer:4000000,buffer:4000000,1000"},
    {"scale", "29", "1024", "buffer:120000,30000", "grid-too-small", "29696 threads along x, and the kernel's bounds check admits 30000"},
    {"scale", "30", "1024", "buffer:120000,30000"},
    {"one_too_many", "4", "256", "buffer:4000,1000", "buffer-overrun", "thread (232, 0, 0) of block (3, 0, 0) writes byte 4000"},
    {"one_too_many", "4", "256", "buffer:4000,999"},
    {"shared_by_block", "4", "64", "buffer:1024,64", "shared-overrun", "thread (63, 0, 0) of block (3, 0, 0) writes byte 1276 of `sh`, which has 256"},
    {"shared_by_thread", "4", "64", "buffer:1024,64"},
    {"shared_by_block", "8", "2", "buffer:64,2", "shared-block-index", "of block (7, 0, 0) writes byte 64 of `sh`, where the first block has byte 8"},
    {"shared_by_thread", "8", "2", "buffer:64,2"},
    {"reverse", "1", "64", "buffer:256", "shared-overrun", "byte 252 of `held`, which has 0"},
    {"reverse", "1", "64", "buffer:256", "shared-overrun", "byte 252 of `held`, which has 64", "64"},
    {"reverse", "1", "64", "buffer:256", "", "", "256"},
    {"narrow_index", "22121216", "256", "buffer:4096,5", "index-overflow", "5663031295 becomes 1368063999"},
    {"wide_index", "22121216", "256", "buffer:4096,6"},
    {"packed_id", "4096,4096", "256", "buffer:4,4294967295"},
};

inline const std::vector<SilentCase> correct_cases{
    {"guarded", "4", "256", "buffer:4000,buffer:4000,1000"},
    {"exact_fit", "4", "256", "buffer:4096"},
    {"early_exit", "9", "128", "buffer:4000,1000"},
    {"block_exit", "8", "128", "buffer:3584,7"},
    {"clamped", "4", "256", "buffer:4000,buffer:4000,1000"},
    {"backwards", "4", "256", "buffer:4000,1000"},
    {"interior", "4", "256", "buffer:4096,buffer:4096,1024"},
    {"periodic", "4", "256", "buffer:4000,buffer:4000,1000"},
    {"one_based", "4", "256", "buffer:4000,1000"},
    {"grid_stride", "3", "256", "buffer:4000,1000"},
    {"grid_stride_wide", "3", "256", "buffer:4000000,1000000"},
    {"given_stride", "3", "256", "buffer:4000,1000,768"},
    {"grid_stride_2d", "6,6", "16,16", "buffer:40000,100,100"},
    {"block_per_row", "10", "128", "buffer:12000,300"},
    {"four_together", "2", "128", "buffer:4004,1001"},
    {"four_apart", "2", "128", "buffer:4004,1001"},
    {"vectors_and_tail", "2", "128", "buffer:4108,1027"},
    {"chunks", "3", "64", "buffer:4000,1000"},
    {"pitched", "7,4", "16,16", "buffer:25600,512,100,50"},
    {"volume", "3,3,5", "8,8,4", "buffer:32000,20"},
    {"flattened", "4", "256", "buffer:4000,40,1000"},
    {"folded_grid", "3,3", "128", "buffer:4400,1100"},
    {"triangle", "4,4", "16,16", "buffer:7320,60"},
    {"halo", "8", "128", "buffer:4000,buffer:4000,1000"},
    {"overlapping_tiles", "8,8", "16,16", "buffer:40000,buffer:40000,100"},
    {"transpose", "4,4", "32,8", "buffer:65536,buffer:65536,128"},
    {"tiled_product", "7,7", "16,16", "buffer:40000,buffer:40000,100"},
    {"swizzled", "1", "32,32", "buffer:4096"},
    {"tree_sum", "4", "256", "buffer:16,buffer:4000,1000", "", "", "1024"},
    {"shuffle_sum", "4", "256", "buffer:4,buffer:4000,1000"},
    {"warp_per_row", "13", "256", "buffer:400,buffer:12800,100"},
    {"scan", "4", "256", "buffer:4096"},
    {"bitonic_step", "4", "256", "buffer:4096,512"},
    {"histogram", "2", "96", "buffer:1024,buffer:1000,1000"},
    {"counted_votes", "4", "256", "buffer:16,1000"},
    {"named_barriers", "2", "128", "buffer:1024"},
    {"shared_parts", "2", "128", "buffer:1024,10", "", "", "680"},
    {"shared_table", "64", "64", "buffer:16384,buffer:256"},
    {"global_less_start", "5", "64", "buffer:1280"},
    {"persistent", "8", "64", "buffer:4000,buffer:4,1000"},
    {"persistent_tiles", "4", "64", "buffer:1280,5"},
    {"by_lane", "1", "32", "buffer:128"},
    {"by_call", "4", "256", "buffer:4000,1000"},
    {"gather", "4", "256", "buffer:4000,buffer:4000,1000"},
    {"hashed", "4", "256", "buffer:4000,1000"},
    {"span_by_value", "4", "256", "buffer:8000,1000,2"},
    {"nested_structs", "2", "256", "buffer:40,10,1,buffer:4000,1000,1"},
    {"local_array", "4", "256", "buffer:4000,1000"},
};
// clang-format on

}  // namespace launchcheck::testing
