// The findings of a dry run.

#pragma once

#include <optional>
#include <string>

#include "model/finding.h"
#include "model/kernel.h"
#include "model/language.h"
#include "model/witness.h"

namespace launchcheck {

// The launch that a witness was seen in.
struct Witnessed {
    Launch launch;
    std::string kernel;  // Its short name.
    Language language = Language::cuda;
    std::optional<BoundsCheck> bounds_check;  // Of an access that overruns a buffer.
    std::string element_type;                 // What that buffer's pointer points to, if the kernel's symbol tells.
    bool size_is_count = false;               // The kernel is given the buffer's bytes as a count of elements.

    bool is_triton() const { return language == Language::triton; }
};

// Its fix has no launch yet.
Finding witness_finding(const Witness& witness, const Witnessed& seen);

// Nothing, unless the launch extends along an axis whose index the kernel never uses.
std::optional<Finding> unused_dimension(const AxisUse& use, const Launch& launch, Language language);

}  // namespace launchcheck
