#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/finding.h"
#include "process/modules.h"

namespace launchcheck {

// This process's CPython, if that is 3.8 to 3.15 with a GIL. It holds for as long as the interpreter stays loaded.
class Python {
public:
    static std::optional<Python> find();
    // The same, but found only once. That is for a process that runs a framework, which never unloads its interpreter.
    static const Python* lasting();

    // The version of an interpreter that is loaded but that `find` does not know.
    static std::optional<std::string> unknown_version();

    const LoadedModule& module() const { return module_; }

    // The calling thread's frames, innermost first.
    std::vector<Frame> stack(std::size_t most = max_frames) const;

    // A local variable of the innermost frame, by its number. The frame must have that many.
    const void* local(std::size_t number) const;

    // A hash of the stack, which is much quicker to get than its frames.
    std::uint64_t fingerprint() const;

    struct Layout;

private:
    using Object = const char*;

    static constexpr std::size_t max_frames = 64;  // Bounds the time that a deep recursion costs each call.

    Python(const LoadedModule& module, const Layout& layout);

    template <class Visit>
    void for_each_frame(std::size_t most, const Visit& visit) const;
    std::string string(Object unicode) const;

    LoadedModule module_;
    const Layout* layout_;
    const void* code_type_;
    Object (*this_thread_)();
    void* line_;
    std::ptrdiff_t (*length_)(Object);
    std::uint32_t (*character_)(Object, std::ptrdiff_t);
};

}  // namespace launchcheck
