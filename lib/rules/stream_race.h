#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/finding.h"
#include "model/witness.h"

namespace launchcheck {

struct StreamRace {
    static constexpr std::string_view free_kind = "free";
    static constexpr std::string_view staged_kind = "pageable copy";

    struct Side {
        std::string_view kind;  // Such as "copy" or "memset". Empty for a kernel.
        std::string kernel;     // Demangled.
        std::string stream;
        std::optional<AccessKind> access_kind;  // Nothing for a kernel of which we know only the arguments.
        std::optional<Sample> sample;           // From a kernel's dry run.
        const Trace* trace = nullptr;
    };
    // Why a kernel of which we know only the arguments is taken to touch the bytes.
    enum class Ground : std::uint8_t {
        none_needed,
        whole_buffer_written,
        no_other_writer,
        not_on_pytorchs_stream,
        never_waits,
        only_new_tensor,
        previous_owner
    };
    enum class Caller : std::uint8_t { cuda, pytorch, cupy };

    Side earlier;
    Side later;
    Extent bytes;  // From the start of their buffer.
    std::string memory;
    Ground ground{};
    Caller caller{};
    const Trace* freed_after = nullptr;  // The last work before the previous owner was freed.
};

// The finding stands at the later work.
Finding stream_race(const StreamRace& race, const Locate& locate);
// For two kernels on one stream, of which the later is a programmatic dependent launch.
Finding dependent_launch(const StreamRace& race, const Locate& locate);
// The finding stands at the copy, which reads `bytes` of a pinned buffer. `changed` counts from that buffer's start
// too.
Finding host_race(Extent bytes, std::uint64_t changed, std::string_view stream, StreamRace::Caller caller);

}  // namespace launchcheck
