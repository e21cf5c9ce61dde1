// An instrumented kernel is a kernel's PTX with a check before each access. It has one more argument, a table of
// bounds, and lives in a module of its own. A bad write is dropped, and a bad read gives 0.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "instrument/plan.h"
#include "instrument/ptxas_options.h"
#include "ptx/module.h"

namespace launchcheck::ptx {

struct InstrumentedKernel {
    std::string ptx;  // Its kernel has the same name.
    Plan plan;
    Compilation compilation;
    bool sets_registers = false;  // Its warps trade registers, so it must start with as many as its kernel.
};

struct InstrumentLimits {
    std::optional<std::uint32_t> registers;  // Unless the kernel states its own limit.
    std::optional<PtxVersion> version;       // The driver's. Most kernels use nothing of a newer one that they name.
    std::string_view ptxas_options;          // The kernel's.
};

// Throws InputError, whose text says why the kernel can have no instrumented copy.
InstrumentedKernel instrument(const Outline& outline, const std::string& symbol, const InstrumentLimits& limits = {});

}  // namespace launchcheck::ptx
