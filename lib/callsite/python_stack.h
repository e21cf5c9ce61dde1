#pragma once

#include <array>
#include <atomic>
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
    static constexpr std::size_t max_frames = 64;  // Bounds the time that a deep recursion costs each call.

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

    // The code of the innermost frame, or null.
    const void* innermost_code() const;
    // A hash of the frames' files and lines. Working out the lines takes microseconds.
    std::uint64_t fingerprint() const;

    // Reads only where each frame stands in its code, which is cheap enough for every launch.
    class Walker {
    public:
        Walker() = default;  // For a process with no Python.
        explicit Walker(const Python& python);

        // Equal hashes mean equal lines, for frames that were watched and for as long as `generation` stays the same.
        // It is 0 for a thread with no frames.
        [[gnu::always_inline]] std::uint64_t hash() {
            if (!this_thread_) [[unlikely]]
                return 0;
            return hash_of_frames();
        }

    private:
        std::uint64_t hash_of_frames();

        const char* (*this_thread_)() = nullptr;
        std::uint16_t thread_frame_ = 0;
        std::optional<std::uint16_t> inner_frame_;
        std::uint16_t frame_previous_ = 0;
        std::uint16_t frame_code_ = 0;
        std::uint16_t frame_instruction_ = 0;
        std::uint16_t depth_ = 0;
        std::array<const char*, 2 * max_frames> frames_;  // Of the last walk. Up to every second is an entry from C.
    };

    // A code object's address may come back for other code, as from one statement of a notebook to the next. So the
    // generation ends when the code of one of the calling thread's frames is freed.
    void watch_frames() const;
    static std::uint64_t generation() { return generation_.load(std::memory_order_acquire); }
    static void end_generation();

    struct Layout;

private:
    using Object = const char*;

    Python(const LoadedModule& module, const Layout& layout);

    Object innermost_frame() const;
    template <class Visit>
    void for_each_frame(std::size_t most, const Visit& visit) const;
    std::string string(Object unicode) const;

    static inline constinit std::atomic<std::uint64_t> generation_ = 1;

    LoadedModule module_;
    const Layout* layout_;
    const void* code_type_;
    Object (*this_thread_)();
    void* line_;
    std::ptrdiff_t (*length_)(Object);
    std::uint32_t (*character_)(Object, std::ptrdiff_t);
};

}  // namespace launchcheck
