// Tells which of a call's kernels the Sanitizer API means when it calls back.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "runtime/checks/patched_launches.h"

namespace launchcheck {

// The API names a graph's node by the program's handle only while that graph exists, and PyTorch destroys its graphs at
// once. The handle is then that of the executable's copy, which we know by its kernel, shape and arguments.
class PatchOrders {
public:
    PatchOrders(std::shared_ptr<const Driver> driver, std::shared_ptr<PatchedCall> call);

    // `node` is null for a launch. The answer is null for a kernel that is not to be checked.
    Patcher::Order* operator()(CUgraphNode node, std::string_view symbol) const;

private:
    std::shared_ptr<const Driver> driver_;
    std::shared_ptr<PatchedCall> call_;
    std::unordered_map<const void*, PatchedCall::Kernel*> by_node_;
    std::unordered_map<std::string_view, Kernel> layouts_;  // By symbol.
    std::multimap<std::string, Patcher::Order*> by_contents_;
};

}  // namespace launchcheck
