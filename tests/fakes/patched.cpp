#include "patched.h"

#include <cstdlib>
#include <cstring>
#include <memory>

#include "gpu.h"
#include "instrument/patch/directory.h"
#include "support/host_gpu.h"

fake::LaunchTracing fake_launch_tracing = nullptr;

namespace fake {
namespace {

namespace patch = launchcheck::patch;

// The real API gives all nodes of a replay the same data, so only a directory can be right for a node.
CUdeviceptr table_for(const CUgraphNode_st& work) {
    using Gpu = launchcheck::testing::HostGpu;
    const auto data = fake_launch_tracing ? fake_launch_tracing(work, ++Gpu::grid_id) : 0;
    if (!work.copy_of || data == 0) return data;
    const auto directory = std::make_unique<patch::Directory>();
    const auto start = data - patch::Directory::tag;
    if (data % 2 == 0 || cuMemcpyDtoH(directory.get(), start, sizeof *directory) != CUDA_SUCCESS) std::abort();
    auto* const copy = reinterpret_cast<char*>(directory.get());
    const auto* table = patch::table_in<Gpu>(copy + patch::Directory::tag);
    return table ? start + (reinterpret_cast<const char*>(table) - copy) : 0;
}

}  // namespace

CUresult run_patched(const CUgraphNode_st& work) {
    const auto address_of_table = table_for(work);
    const auto& name = work.function->facts.name;
    if (!name.starts_with("patched_")) return CUDA_SUCCESS;
    std::array<std::uint64_t, 2> arguments{};
    std::memcpy(arguments.data(), work.arguments.data(), sizeof arguments);
    const auto [buffer, offset] = arguments;
    const bool is_shared = name == "patched_shared";
    const auto start = is_shared ? 1024 : buffer;

    struct {
        patch::Table table;
        std::array<patch::Buffer, 1> buffers;
    } copy;
    if (address_of_table != 0) cuMemcpyDtoH(&copy, address_of_table, sizeof copy);
    const auto form = patch::Access::form_of(4, 4, name != "patched_read" && name != "patched_one_load") |
                      (name == "patched_one_add" ? patch::Access::update_bit : 0);
    for (const bool is_second : {false, true}) {
        if (!is_second && name.starts_with("patched_one_")) continue;
        const patch::Access access{start + (is_second ? offset : 0), is_second && name == "patched_apart" ? 16U : 0U,
                                   form};
        launchcheck::testing::HostGpu::index = is_second ? work.request.block[0] - 1 : 0;
        if (address_of_table != 0) launchcheck::testing::check_access(copy.table, access, is_shared);
    }
    constexpr std::uint64_t page = 2 << 20;
    if (offset % 4 != 0) return CUDA_ERROR_MISALIGNED_ADDRESS;
    return offset < (is_shared ? 1024 : page) ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

}  // namespace fake
