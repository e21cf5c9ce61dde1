#pragma once

#include <cstdint>
#include <optional>

#include "model/site.h"

namespace launchcheck {

// How a handle's life ended.
struct Gone {
    bool with_its_context = false;
    const Trace* trace = nullptr;

    auto operator<=>(const Gone&) const = default;
};

struct ContextFacts {
    std::uintptr_t handle = 0;
    std::optional<int> device;
};

// What is known of the handles that a call was made with.
struct HandleFacts {
    bool function_is_null = false;
    std::optional<Gone> function_gone;
    std::optional<Gone> stream_gone;
    std::optional<Gone> current_context_gone;
    std::optional<ContextFacts> function_context;  // A CUkernel has none.
    std::optional<ContextFacts> stream_context;    // A default stream has none.
    std::optional<ContextFacts> current_context;
    const Trace* loaded_at = nullptr;
};

}  // namespace launchcheck
