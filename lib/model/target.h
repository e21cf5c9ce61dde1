#pragma once

#include <cstdint>
#include <string>

#include "model/device.h"
#include "model/number.h"
#include "model/text.h"

namespace launchcheck {

struct PtxVersion {
    std::uint32_t major = 0;
    std::uint32_t minor = 0;

    std::string name() const { return text("{}.{}", major, minor); }
    auto operator<=>(const PtxVersion&) const = default;
};

// "8.4".
inline std::optional<PtxVersion> parse_ptx_version(std::string_view name) {
    const auto dot = std::min(name.find('.'), name.size());
    const auto major = whole_number<std::uint32_t>(name.substr(0, dot));
    const auto minor = whole_number<std::uint32_t>(name.substr(std::min(dot + 1, name.size())));
    return major && minor ? std::optional{PtxVersion{*major, *minor}} : std::nullopt;
}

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

    std::string_view suffix() const { return reach == Reach::architecture ? "a" : reach == Reach::family ? "f" : ""; }

    // As nvcc calls it: "sm_90a", or for PTX "compute_90a".
    std::string architecture() const {
        return text("{}_{}{}{}", is_ptx ? "compute" : "sm", capability.major, capability.minor, suffix());
    }

    std::string name() const {
        return text("{}{}{}", is_ptx ? "PTX for " : "", architecture_name(capability), suffix());
    }

    auto operator<=>(const Target&) const = default;
};

}  // namespace launchcheck
