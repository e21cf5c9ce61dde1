#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/launch.h"
#include "model/site.h"

namespace launchcheck {

enum class Severity : std::uint8_t { note, warning, error };

enum class Unit : std::uint8_t { threads, blocks, clusters, bytes, registers };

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
};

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
};

}  // namespace launchcheck
