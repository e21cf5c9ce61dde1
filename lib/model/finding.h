#pragma once

#include <cstdint>
#include <ctime>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/launch.h"

namespace launchcheck {

// A place in a program. A native frame with no line is known by its module and offset.
struct Frame {
    std::string file;
    std::optional<std::uint32_t> line;
    std::string function;
    std::string module;
    std::optional<std::uint64_t> offset;
    std::string source;                   // The line's text, where a finding shows it.
    std::optional<std::time_t> built_at;  // `line` is right only if the file has not changed since.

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
    std::size_t frames_in_libraries = 0;    // The Python frames that lie within the user's.
    std::optional<Frame> library;           // As in a Site.
};

// Where a call came from.
struct Site {
    std::vector<Frame> stack;  // From the user's own frame outwards. Empty if unknown.
    std::optional<Frame> python;
    std::optional<Frame> library;  // The line of an installed Python package that made the call for the user.

    std::optional<Frame> location() const { return stack.empty() ? std::nullopt : std::optional{stack.front()}; }
};

// The site of a trace, which may be null, for a call about the kernel with this demangled name.
using Locate = std::function<Site(const Trace*, std::string_view kernel)>;

enum class Severity : std::uint8_t { note, warning, error };
constexpr auto names_for(Severity /*type*/) { return std::array{"note", "warning", "error"}; }

enum class Unit : std::uint8_t { threads, blocks, clusters, bytes, registers };
constexpr auto names_for(Unit /*type*/) { return std::array{"threads", "blocks", "clusters", "bytes", "registers"}; }

// A value against the limit that it breaks.
struct Measure {
    std::uint64_t value = 0;
    std::uint64_t limit = 0;
    Unit unit = Unit::threads;

    bool operator==(const Measure&) const = default;
};

// A launch that would work, and what must be set on the kernel first.
struct Fix {
    std::string text;
    std::optional<Launch> launch;
    std::optional<std::uint32_t> max_dynamic_shared;
    bool non_portable_cluster = false;
};

// Another call that has a part in a finding.
struct RelatedCall {
    std::string text;
    std::optional<Frame> location;
    std::optional<Frame> library;  // As in a Site.
};

// It stands at the user's line, which is the one in Python if there is one.
inline RelatedCall related_call(std::string text, const Site& site) {
    return {std::move(text), site.python ? site.python : site.location(), site.library};
}

// A kernel that may be the one that faulted.
struct Suspect {
    std::string kernel;  // Demangled.
    Launch launch;
    std::uint64_t launches = 1;  // How many may be guilty. The other members describe the likeliest launch.
    std::string stream;
    std::string arguments;
    std::vector<std::string> evidence;
    Site site;
    bool site_is_exact = false;      // If this kernel is the guilty one, the guilty launch is surely on that line.
    std::vector<Frame> other_lines;  // On which it may be instead.
    bool stands_out = false;  // The evidence sets it apart from the other suspects, so people are shown no other.
};

inline constexpr std::size_t suspects_shown = 3;  // To people, as are so many other lines. JSON lists all.

// A thread, and a place in device code.
struct DevicePlace {
    std::optional<Frame> location;
    std::optional<Dim3> block;
    std::optional<Dim3> thread;
    std::string exception;  // A core dump's.
};

// A process. Its rank is the one that a launcher such as mpirun gave it.
struct Origin {
    std::string host;
    std::optional<std::uint32_t> pid;
    std::optional<std::uint32_t> rank;
};

using Ranks = std::set<std::uint32_t>;

struct Finding {
    std::string rule;
    Severity severity = Severity::error;
    std::uint64_t count = 1;
    std::string message;
    std::optional<Measure> measure;
    std::vector<std::string> notes;
    std::vector<RelatedCall> related;
    std::string cuda_error;
    std::string kernel;  // Demangled.
    std::optional<Launch> launch;
    std::string device;
    Site site;
    std::optional<Fix> fix;
    std::string library;
    std::vector<Suspect> suspects;       // The likeliest first.
    std::optional<DevicePlace> witness;  // From a dry run or a core dump.
    bool on_other_device = false;        // The launch ran, and `device` is one of --also-on.
    Origin origin;                       // Where it first happened.
    Ranks ranks;                         // All that made it.
    std::string suppressed_for;          // The reason that a suppression gives.

    bool is_suppressed() const { return !suppressed_for.empty(); }
};

}  // namespace launchcheck
