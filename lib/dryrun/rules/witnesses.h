// The findings of a dry run.

#pragma once

#include <optional>
#include <string>

#include "model/facts.h"
#include "model/finding.h"
#include "model/kernel.h"
#include "model/witness.h"

namespace launchcheck {

// The launch that a witness was seen in.
struct Witnessed {
    Launch launch;
    std::string kernel;  // Its short name.
    Language language = Language::cuda;
    std::optional<BoundsCheck> bounds_check;  // Of an access that overruns a buffer.
    std::string element_type;                 // What that buffer's pointer points to, if the kernel's symbol tells.
    bool size_is_count = false;  // The buffer's bytes, or those that a copy has filled, are as many as its elements.

    bool is_triton() const { return language == Language::triton; }
};

// Its fix has no launch yet.
Finding witness_finding(const Witness& witness, const Witnessed& seen);

// For a grid that lacks a block or more. `is_exchanged` tells that it would be right with its x and y exchanged.
Finding undone_finding(const Undone& undone, const Witnessed& seen, bool is_exchanged);

// Nothing, unless the launch extends along an axis whose index the kernel never uses.
std::optional<Finding> unused_dimension(const AxisUse& use, const Launch& launch, Language language);

}  // namespace launchcheck
