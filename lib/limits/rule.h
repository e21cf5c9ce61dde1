// What a rule on a launch's limits is made of, and the notes and repairs that several rules share.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/facts.h"
#include "model/finding.h"
#include "model/launch.h"
#include "model/text.h"

namespace launchcheck {

// The driver's checks in the order in which it makes them. The first to fail decides the error code.
enum class Stage : std::uint8_t {
    block,
    cluster_zero,
    grid,
    cluster,
    cooperative,
    shared_memory,
    arguments,
    // From here on, a graph node is checked only when its graph is instantiated.
    registers,
    cluster_placement,
    local_limit,
    local_reserve,
    never,  // The driver accepts the launch.
};

// A rule's answer, in numbers only.
struct Verdict {
    bool is_broken = false;
    Stage stage = Stage::never;
    std::optional<Measure> measure;
    std::string_view missing_fact;     // What the rule would have needed, if it could not tell.
    std::optional<Severity> severity;  // Where it is not the rule's usual one.
};

inline constexpr Verdict pass{};

constexpr Verdict broken(Stage stage) { return {true, stage}; }

constexpr Verdict broken(Stage stage, std::uint64_t value, std::uint64_t limit, Unit unit) {
    return {true, stage, Measure{value, limit, unit}};
}

constexpr Verdict at_most(Stage stage, std::uint64_t value, std::uint64_t limit, Unit unit) {
    return value <= limit ? pass : broken(stage, value, limit, unit);
}

constexpr Verdict lacks(std::string_view fact) { return {false, Stage::never, {}, fact}; }

struct Explanation {
    std::string message;
    std::vector<std::string> notes;
    std::vector<RelatedCall> related;
};

// A change that mends one broken rule. It is only a candidate until the result has passed every rule.
struct Repair {
    Launch launch;
    std::string advice;  // What the change assumes. No new shape is named, since a later repair may alter the shape.
    std::optional<std::uint32_t> max_dynamic_shared;
    bool non_portable_cluster = false;
    bool passes_arguments = false;
};

struct Rule {
    std::string_view id;  // What it means is in its section of docs/rules.md.
    // Runs on every launch, so it allocates nothing. It passes a limit that is broken only because another one is.
    Verdict (*judge)(const LaunchFacts&);
    // These two are called only with a broken verdict, and get its measure if it has one.
    Explanation (*explain)(const LaunchFacts&, Measure);
    Repair (*repair)(const LaunchFacts&, Measure);
    Severity severity = Severity::error;
};

// "33 x 32 x 1 = 1056".
inline std::string product_of(Dim3 size) {
    const auto factors = format("{} x {} x {}", size.x, size.y, size.z);
    return size.volume() == uncountable ? factors + " needs more than 64 bits"
                                        : format("{} = {}", factors, size.volume());
}

// A value just below 2^32 is far more likely to be a negative int than to be meant.
inline void note_if_negative(std::vector<std::string>& notes, std::uint64_t value) {
    constexpr std::uint64_t wrap = std::uint64_t{1} << 32;
    constexpr std::uint64_t near = std::uint64_t{1} << 28;
    if (value >= wrap || value < wrap - near) return;
    notes.push_back(format("{} is what -{} becomes as an unsigned 32-bit number.", value, wrap - value));
}

// `size` cut down to at most `volume`, its longest side first, in whole units where that is possible.
Dim3 shrunk(Dim3 size, std::uint64_t volume, std::uint32_t unit = 1);

// The nearest block that the kernel and the device allow, with a grid that covers the same threads.
Repair fit_block(const LaunchFacts& facts, Measure measure);

// A grid within the device's limits, with the same blocks on other axes if they can hold them.
Repair fit_grid(const LaunchFacts& facts, Measure measure);

// The driver sizes a cooperative grid before it checks shared memory, registers and the cluster's placement. A launch
// that is bound to fail the `later` one of those therefore fits no block at all, and fails as a grid that is too large.
bool fails_as_cooperative_grid(const LaunchFacts& facts, Stage later);

// Only the driver knows how many clusters of a cooperative launch fit at once. Where it has not said, this is a grid
// that leaves a wide margin. Nothing, if the launch's own grid leaves one.
std::optional<Repair> fit_clusters_surely(const LaunchFacts& facts);

}  // namespace launchcheck
