#include "driver/stand_in.h"

#include <bit>

#include "errors/errors.h"
#include "model/input.h"
#include "model/text.h"

namespace launchcheck {

std::optional<std::vector<void*>> argument_places(const LaunchCall& call, const Kernel& kernel) {
    if (!kernel.parameters || (call.values && call.extra) || !gives_all_arguments(call, kernel)) return std::nullopt;
    const auto packed = packed_arguments(call.extra);
    std::vector<void*> places;
    places.reserve(kernel.parameters->size() + 1);
    for (const auto [offset, size] : *kernel.parameters) {
        places.push_back(call.values ? call.values[places.size()]
                         : packed    ? const_cast<char*>(packed->bytes) + offset
                                     : nullptr);
        if (!places.back()) return std::nullopt;
    }
    return places;
}

CUmodule load_ptx(const Driver& driver, const std::string& ptx, bool optimises, bool loads_skip_l1) {
    std::array<char, 256> log{};
    std::vector options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    std::vector<void*> values{log.data(), std::bit_cast<void*>(log.size() - 1)};
    const auto add = [&](CUjit_option option, std::size_t value) {
        options.push_back(option);
        values.push_back(std::bit_cast<void*>(value));
    };
    if (!optimises) add(CU_JIT_OPTIMIZATION_LEVEL, 0);
    if (loads_skip_l1) add(CU_JIT_CACHE_MODE, CU_JIT_CACHE_OPTION_CG);
    CUmodule module = nullptr;
    const auto result =
        driver.load_module(&module, ptx.c_str(), to_dimension(options.size()), options.data(), values.data());
    if (result == CUDA_SUCCESS) return module;
    const auto line = split(log.data(), '\n').front();
    throw InputError{
        format("the driver would not load it: {}",
               line.empty() ? error_name({result}) : std::string{trimmed(line.substr(line.find(':') + 1))})};
}

void copy_settings(const Driver& driver, CUfunction from, CUfunction to) {
    for (const auto attribute :
         {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
          CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
          CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
          CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, shared_mode_setting}) {
        const auto value = driver.function_attribute.ask<int>(attribute, from);
        if (value && value != driver.function_attribute.ask<int>(attribute, to))
            driver.set_function_attribute(to, attribute, *value);
    }
}

bool replace_node(const Driver& driver, CUgraphExec executable, const LaunchCall& call, StandIn& stand_in) {
    cuuint64_t flags = 0;
    CUlaunchAttributeValue attribute{};
    driver.executable_flags(executable, &flags);
    driver.node_attribute(call.node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &attribute);
    if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0 ||
        attribute.deviceUpdatableKernelNode.deviceUpdatable != 0)
        return false;
    const auto& [grid, block] = std::tie(call.launch.grid, call.launch.block);
    const CUDA_KERNEL_NODE_PARAMS_v2 parameters{
        stand_in.function,     grid.x, grid.y, grid.z, block.x, block.y, block.z, call.launch.granted_shared(),
        stand_in.values.data()};
    return driver.set_executable_node(executable, call.node, &parameters) == CUDA_SUCCESS;
}

}  // namespace launchcheck
