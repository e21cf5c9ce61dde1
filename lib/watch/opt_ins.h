#pragma once

// The history of each kernel's limit on dynamic shared memory.

#include <cstdint>
#include <optional>

#include "callsite/site_finder.h"
#include "watch/inventory.h"

namespace launchcheck {

// A call to cuFuncSetAttribute or cuKernelSetAttribute.
struct AttributeCall {
    const void* handle = nullptr;
    CUfunction_attribute attribute{};
    int value = 0;
    std::optional<CUdevice> device;  // Given with a CUkernel.
};

// The value before the call. Nothing for a handle that we cannot vouch for.
std::optional<int> attribute_before(Inventory& inventory, const AttributeCall& call);

void attribute_set(Inventory& inventory, const AttributeCall& call, std::optional<int> previous, CUresult result);

// Whether the launch's shared memory is over the limit only since another thread's opt-in.
bool lowered_by_another_thread(const FreshFacts& facts);

History opt_in_history(const FreshFacts& facts, SiteFinder& sites);

}  // namespace launchcheck
