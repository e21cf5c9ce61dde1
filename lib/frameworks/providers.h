// Whose a kernel is, and whose pool an allocation belongs to. None of this reads a module's symbols.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/finding.h"

namespace launchcheck {

// Hears of each tensor in a pool. These are called under the pool's lock or the GIL, and must wait for neither.
struct PoolListener {
    // If it is not new, the pool may have given the tensor back to an earlier owner, with its contents.
    void (*allocated)(std::uint64_t base, std::uint64_t size, bool is_new) noexcept = nullptr;
    void (*freed)(std::uint64_t base) noexcept = nullptr;
    void (*reuses)(std::uint64_t base, std::uint64_t size) noexcept = nullptr;  // Ends any tensors in there.
};

// The path of the module that called the driver or the runtime. Empty if there is none.
std::string caller_of(const Trace& trace);

// Any of these is empty where it is not known.
struct KernelOrigin {
    std::string name;     // Demangled.
    std::string library;  // The file that holds its image. One that was compiled at run time has none.
    std::string source;
    std::string caller;  // Of its first launch.
};

// The package, library or generator that a file belongs to, such as "PyTorch". Nothing for the user's own.
std::optional<std::string> provider_of_file(std::string_view path);
std::optional<std::string> provider_of(const KernelOrigin& origin);

// Whether one of its paths holds one of the patterns of --own, or its name is one.
bool is_claimed(const KernelOrigin& origin, const std::vector<std::string>& patterns);

// How to get PTX into a library, in the terms of the build that it seems to come from.
std::optional<std::string> ptx_remedy_for(const std::string& library);

// An allocation that a framework hands out in pieces which we do not see.
struct Pool {
    std::string_view framework;
    std::string_view remedy;
};
std::optional<Pool> pool_of(std::string_view caller, std::uint64_t size);

}  // namespace launchcheck
