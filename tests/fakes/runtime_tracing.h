#pragma once

#include <cupti_callbacks.h>

#include <bitset>

namespace fake {

// Where the fake CUPTI leaves its subscriber for the fake runtimes. The fake driver exports the one instance, as
// fake_runtime_tracing.
struct RuntimeTracing {
    CUpti_CallbackFunc callback = nullptr;
    void* user = nullptr;
    std::bitset<1024> enabled;
};

}  // namespace fake
