#pragma once

#include <cstdint>
#include <ctime>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace launchcheck {

// A place in a program. A native frame with no line is known by its module and offset.
struct Frame {
    std::string file;
    std::optional<std::uint32_t> line;
    std::string function;
    std::string module;
    std::optional<std::uint64_t> offset;
    std::string source;                   // The line's text, where a finding shows it.
    std::optional<std::time_t> built_at;  // The file had this line if it has not changed since.

    // The same place, whatever is known of its text.
    bool operator==(const Frame& other) const {
        return line == other.line && offset == other.offset && file == other.file && function == other.function &&
               module == other.module;
    }
};

// When each source file had last been changed as it was compiled, by its path.
using SourceTimes = std::map<std::string, std::time_t>;

inline constexpr std::size_t short_stack = 8;  // The frames that a site keeps.

// A call's stack as it was captured. That is cheap; finding names and lines for it is not, so it waits until needed.
struct Trace {
    std::vector<std::uintptr_t> addresses;  // Each within a call instruction. Innermost first, as is `python`.
    std::vector<Frame> python;              // A short stack from the user's own frame, if there is one.
    bool is_within_library = false;         // The innermost Python frame is not the user's.
};

// Where a call came from.
struct Site {
    std::vector<Frame> stack;  // From the user's own frame outwards. Empty if unknown.
    std::optional<Frame> python;

    std::optional<Frame> location() const { return stack.empty() ? std::nullopt : std::optional{stack.front()}; }
};

// The site of a trace, which may be null, for a call about the kernel with this demangled name.
using Locate = std::function<Site(const Trace*, std::string_view kernel)>;

}  // namespace launchcheck
