// The instrumenter is a pure function from PTX to PTX. An instrumented kernel is a copy of a kernel with a check before
// each access. It has one more argument, a table of bounds, and lives in a module of its own.
//
// 1. provenance finds which arguments and variables each address derives from, and what a dry run cannot be sure of.
// 2. plan picks the accesses to check: all to global memory, and those to shared memory that a dry run cannot be sure
//    of. An access that should be checked and cannot be is named in the plan, and becomes a gap in the coverage.
//    loaded_pointers follows the pointers that come from memory, which the kernel looks up in a buffer_table.
// 3. instrument writes the kernel's own statements out again, with the PTX of check_text around the accesses. hoisting
//    moves checks out of simple loops.
// 4. At each launch, bounds fills the table from the arguments. Later, records reads what the kernel has reported.
//
// A correct program must get the same results, to the bit. So where a pointer may mean several buffers, all of them
// pass. And a check never branches, since the compiler would then fuse other multiplications and additions, and start
// fewer loads at once. A bad write is dropped and a bad read gives 0, so the context lives. A thread keeps its first
// bad access in registers, or its first bad write, and reports it as it ends.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "binary/image_code.h"
#include "instrument/plan.h"

namespace launchcheck::ptx {

// How an instrumented kernel must be compiled so that it gives its kernel's results.
struct Compilation {
    bool is_optimised = true;    // Unoptimised code rounds each product before a sum.
    bool loads_skip_l1 = false;  // Blocks may rely on that to see each other's writes.
};

struct InstrumentedKernel {
    std::string ptx;  // Its kernel has the same name.
    Plan plan;
    Compilation compilation;
    bool sets_registers = false;  // Its warps trade registers, so it must start with as many as its kernel.
};

struct InstrumentLimits {
    std::optional<std::uint32_t> registers;  // Unless the kernel states its own limit.
    std::optional<PtxVersion> version;       // The driver's. Most kernels use nothing of a newer one that they name.
    // A library may go past a buffer on purpose, or in a way that we mistake, and must then work as it did.
    bool may_drop_accesses = true;
};

// Throws InputError, whose text says why the kernel cannot be instrumented.
InstrumentedKernel instrument(const KernelCode& code, const std::string& symbol, const InstrumentLimits& limits = {});

// The plan alone, which tells where a launch may store. Nothing, if the kernel is too long or its pointers too tangled.
std::optional<Plan> plan_for(const KernelCode& code, const std::string& symbol);

}  // namespace launchcheck::ptx
