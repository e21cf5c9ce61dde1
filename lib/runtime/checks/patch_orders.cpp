#include "runtime/checks/patch_orders.h"

namespace launchcheck {

PatchOrders::PatchOrders(std::shared_ptr<const Driver> driver, std::shared_ptr<PatchedCall> call)
    : driver_{std::move(driver)}, call_{std::move(call)} {
    for (auto& kernel : call_->kernels) {
        by_node_[kernel.node] = &kernel;
        if (!kernel.node) continue;
        const auto& symbol = kernel.record->kernel.symbol;
        layouts_[symbol].parameters = kernel.arguments.layout;
        by_contents_.emplace(symbol + node_key(kernel.launch, kernel.arguments), &kernel.order);
    }
}

Patcher::Order* PatchOrders::operator()(CUgraphNode node, std::string_view symbol) const {
    if (const auto found = by_node_.find(node); found != by_node_.end()) return &found->second->order;
    const auto layout = layouts_.find(symbol);
    CUDA_KERNEL_NODE_PARAMS_v2 parameters{};
    if (!node || layout == layouts_.end() || driver_->node_parameters(node, &parameters) != CUDA_SUCCESS)
        return nullptr;
    const auto call = node_call(parameters);
    const auto key = std::string{symbol} + node_key(call.launch, arguments_of(call, layout->second));
    for (auto [each, end] = by_contents_.equal_range(key); each != end; ++each) {
        if (!each->second->is_given) return each->second;
    }
    return nullptr;
}

}  // namespace launchcheck
