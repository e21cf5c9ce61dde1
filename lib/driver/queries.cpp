#include "driver/queries.h"

#include <array>

namespace launchcheck {
namespace {

std::optional<std::uint32_t> as_count(std::optional<int> answer) {
    return answer && *answer >= 0 ? std::optional<std::uint32_t>{*answer} : std::nullopt;
}

}  // namespace

std::optional<Device> query_device(const Driver& driver, CUdevice device) {
    bool complete = true;
    const auto optional = [&](CUdevice_attribute id) { return as_count(driver.device_attribute.ask<int>(id, device)); };
    const auto needed = [&](CUdevice_attribute id) {
        const auto value = optional(id).value_or(0);
        complete = complete && value > 0;
        return value;
    };
    std::array<char, 256> name{};
    driver.device_name(name.data(), name.size() - 1, device);
    Device result{
        .name = name.data(),
        .index = device,
        .compute_capability = {needed(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                               optional(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR).value_or(0)},
        .multiprocessors = needed(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .max_threads_per_block = needed(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .max_block = {needed(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X), needed(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                      needed(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
        .max_grid = {needed(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X), needed(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                     needed(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
        .max_threads_per_sm = needed(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
        .max_blocks_per_sm = needed(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
        .registers_per_sm = needed(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
        .registers_per_block = needed(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
        .shared_per_block = needed(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
        .shared_per_block_opt_in = optional(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN).value_or(0),
        .shared_per_sm = needed(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .reserved_shared_per_block = optional(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK).value_or(0),
        .cooperative_launch = optional(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) > 0U,
        .cluster_launch = optional(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) > 0U,
    };
    // A GPU with no opt-in may report 0 for it.
    result.shared_per_block_opt_in = std::max(result.shared_per_block_opt_in, result.shared_per_block);
    return complete ? std::optional{result} : std::nullopt;
}

std::optional<KernelAttributes> query_kernel(const Driver& driver, CUfunction function) {
    const auto get = [&](CUfunction_attribute id) {
        return as_count(driver.function_attribute.ask<int>(id, function));
    };
    const auto max_threads = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    if (!max_threads) return std::nullopt;
    Kernel kernel{
        .registers = get(CU_FUNC_ATTRIBUTE_NUM_REGS),
        .static_shared = get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        .needs_cluster = get(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET) > 0U,
        .max_dynamic_shared = get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
        .non_portable_cluster = get(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) > 0U,
    };
    const Dim3 cluster{get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH).value_or(0),
                       get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT).value_or(0),
                       get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH).value_or(0)};
    if (cluster != Dim3{0, 0, 0}) kernel.required_cluster = cluster;
    return KernelAttributes{kernel, *max_threads};
}

LiveAnswers query_live_answers(const Driver& driver, CUfunction function, const Launch& launch) {
    LiveAnswers answers;
    const auto threads = launch.block.volume();
    if (threads == 0 || threads > INT32_MAX) return answers;
    if (launch.cooperative) {
        answers.blocks_per_sm = as_count(
            driver.active_blocks.ask<int>(function, static_cast<int>(threads), std::size_t{launch.granted_shared()}));
    }
    if (!launch.cluster || launch.cluster->has_zero()) return answers;

    // A grid of one cluster, since the answers do not depend on it and the driver refuses one that is wrong.
    const auto [x, y, z] = *launch.cluster;
    CUlaunchConfig config{x, y, z, launch.block.x, launch.block.y, launch.block.z, launch.granted_shared()};
    if (const auto largest = as_count(driver.largest_cluster.ask<int>(function, &config)); largest > 0U) {
        answers.max_cluster_blocks = largest;
    }
    CUlaunchAttribute cluster{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    cluster.value.clusterDim = {x, y, z};
    config.attrs = &cluster;
    config.numAttrs = 1;
    if (launch.cooperative) answers.max_active_clusters = as_count(driver.active_clusters.ask<int>(function, &config));
    return answers;
}

bool is_capturing(const Driver& driver, CUstream stream) {
    auto status = CU_STREAM_CAPTURE_STATUS_NONE;
    // The legacy stream cannot capture.
    if (stream && stream != CU_STREAM_LEGACY) driver.stream_is_capturing(stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

LaunchContext::LaunchContext(const Driver& driver, const LaunchCall& call) : driver_{driver} {
    auto* context = call.context;
    const bool own_stream = call.stream && call.stream != CU_STREAM_LEGACY && call.stream != CU_STREAM_PER_THREAD;
    if (own_stream && driver.stream_context(call.stream, &context) != CUDA_SUCCESS) return;
    if (context && driver.current_context.ask<CUcontext>() != context)
        pushed_ = driver.push_context(context) == CUDA_SUCCESS;
}

LaunchContext::~LaunchContext() {
    if (pushed_) driver_.pop_context.ask<CUcontext>();
}

}  // namespace launchcheck
