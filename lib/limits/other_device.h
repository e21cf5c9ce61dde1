// Judges a launch that ran against a GPU on which it did not.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "binary/image_code.h"
#include "limits/table.h"
#include "model/finding.h"
#include "model/kernel.h"

namespace launchcheck {

// A kernel as another GPU would have it.
struct KernelElsewhere {
    Kernel kernel;
    Envelope envelope;
    bool is_whole = false;               // Otherwise only shape and shared memory can be judged.
    std::optional<Holdings> only_holds;  // If it was built ahead of time, with no code that runs there.
};

// For a kernel that is compiled at run time, or whose image is not at hand.
KernelElsewhere kernel_elsewhere(const Kernel& live, const Device& other);

// Throws InputError on a damaged image.
KernelElsewhere kernel_elsewhere(const Kernel& live, ImageCode& image, const Device& other);

// Warnings for what `other` would refuse.
std::vector<Finding> findings_elsewhere(Launch launch, const KernelElsewhere& there, const Device& other);
Finding no_code_elsewhere(const std::string& library, const Holdings& holdings, const Device& other);

}  // namespace launchcheck
