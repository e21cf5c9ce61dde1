#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/arguments.h"
#include "model/launch.h"
#include "model/memory_facts.h"

namespace launchcheck {

// The messages of a dry run's findings that could lead to each.
struct Foreseen {
    std::string fault;
    std::string hang;
};

struct PastLaunch {
    std::string kernel;  // Demangled.
    Launch launch;
    std::string stream;
    Arguments arguments;
    std::vector<Pointee> pointees;  // For each of the arguments' words, at the time of the launch.
    CodeTraits traits;
    const Trace* trace = nullptr;
    bool trace_is_exact = false;  // Otherwise it is that of the kernel's first launch.
    bool is_marked = false;       // Markers show that its stream had come to it.
    std::string symbol;
    std::string source;  // The file of its kernel's code.
    Foreseen foreseen;   // For its kernel in this shape.
    bool twin_would_help = false;
    FlowTraits flow;
    std::optional<std::uint64_t> resident_blocks;  // How many the GPU can hold at once.
    std::uint64_t moment = 0;
};

struct FaultFacts {
    std::string messenger;  // The call that returned the error. Empty if the program never asked.
    std::string device;
    std::vector<PastLaunch> unfinished;  // Oldest first.
    std::vector<PastLaunch> finished;    // Of the same kernels.
    bool some_were_dropped = false;      // Older launches may be unfinished too.
    std::string assert_printed;          // The first line that the driver printed for a failed assert.
};

}  // namespace launchcheck
