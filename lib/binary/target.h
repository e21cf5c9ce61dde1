#pragma once

#include <cstdint>
#include <string>

#include "model/device.h"
#include "model/text.h"

namespace launchcheck {

// What a piece of device code was compiled for.
struct Target {
    enum class Reach : std::uint8_t {
        usual,
        family,        // sm_100f
        architecture,  // sm_90a
    };

    ComputeCapability capability;
    Reach reach = Reach::usual;
    bool is_ptx = false;

    // Machine code runs on later minor versions. PTX is compiled for any later GPU, unless it uses special features.
    bool runs_on(ComputeCapability device) const {
        if (reach == Reach::architecture) return device == capability;
        return capability <= device && (device.major == capability.major || (is_ptx && reach == Reach::usual));
    }

    std::string name() const {
        const auto* suffix = reach == Reach::architecture ? "a" : reach == Reach::family ? "f" : "";
        return text("{}{}{}", is_ptx ? "PTX for " : "", architecture_name(capability), suffix);
    }

    auto operator<=>(const Target&) const = default;
};

}  // namespace launchcheck
