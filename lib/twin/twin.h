// A twin is a kernel's PTX with a check before each access. It has one more argument, a table of bounds, and lives in a
// module of its own. A bad write is dropped, and a bad read gives 0.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "code/outline.h"
#include "twin/plan.h"
#include "twin/ptxas_options.h"

namespace launchcheck::ptx {

struct Twin {
    std::string ptx;  // Its kernel has the same name.
    Plan plan;
    Compilation compilation;
    bool sets_registers = false;  // Its warps trade registers, so it must start with as many as its kernel.
};

struct TwinLimits {
    std::optional<std::uint32_t> registers;  // Unless the kernel states its own limit.
    std::optional<PtxVersion> version;       // The driver's. Most kernels use nothing of a newer one that they name.
    std::string_view ptxas_options;          // The kernel's.
};

// Throws InputError, whose text says why the kernel can have no twin.
Twin make_twin(const Outline& outline, const std::string& symbol, const TwinLimits& limits = {});

}  // namespace launchcheck::ptx
