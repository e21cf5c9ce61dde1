#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "model/device.h"
#include "model/text.h"

namespace launchcheck {

struct PtxVersion {
    std::uint32_t major = 0;
    std::uint32_t minor = 0;

    std::string name() const { return format("{}.{}", major, minor); }
    auto operator<=>(const PtxVersion&) const = default;
};

// "8.4".
inline std::optional<PtxVersion> parse_ptx_version(std::string_view name) { return parse_dotted<PtxVersion>(name); }

// The Jetsons and their kin. NVIDIA's guide allows no machine code to move to or from one, and so does nvlink up
// to 13.0.
inline bool is_tegra(ComputeCapability capability) {
    constexpr std::array<std::uint32_t, 8> numbers{32, 53, 62, 72, 87, 88, 101, 110};
    return std::ranges::count(numbers, capability, ComputeCapability::from_number) > 0;
}

// What a piece of device code was compiled for.
struct Target {
    enum class Reach : std::uint8_t {
        usual,
        family,        // sm_100f
        architecture,  // sm_90a
    };

    // We read the kernels of the first two alone.
    enum class Form : std::uint8_t { machine_code, ptx, tile_ir, lto_ir, unknown };

    ComputeCapability capability;
    Reach reach = Reach::usual;
    Form form = Form::machine_code;

    bool is_ptx() const { return form == Form::ptx; }
    bool is_readable() const { return form == Form::machine_code || is_ptx(); }

    // Machine code runs on later minor versions. PTX is compiled for any later GPU, unless it uses special features.
    bool runs_on(ComputeCapability device) const {
        if (form == Form::lto_ir || form == Form::unknown) return false;
        if (form != Form::machine_code && reach == Reach::usual) return capability <= device;
        if (reach == Reach::architecture || is_tegra(capability) || is_tegra(device)) return device == capability;
        return capability <= device && device.major == capability.major;
    }

    std::string_view suffix() const { return reach == Reach::architecture ? "a" : reach == Reach::family ? "f" : ""; }

    // As nvcc calls it: "sm_90a", or for PTX "compute_90a".
    std::string architecture() const {
        constexpr std::array prefixes{"sm", "compute", "tile", "lto", "unknown"};
        return format("{}_{}{}{}", prefixes.at(static_cast<std::size_t>(form)), capability.major, capability.minor,
                      suffix());
    }

    std::string name() const {
        constexpr std::array leads{"", "PTX for ", "Tile IR for ", "LTO-IR for ", "code of an unknown kind for "};
        return format("{}{}{}", leads.at(static_cast<std::size_t>(form)), architecture_name(capability), suffix());
    }

    auto operator<=>(const Target&) const = default;
};

struct HeldCode {
    std::uint32_t modules = 0;
    std::optional<PtxVersion> ptx_version;  // The newest.
};

// What an image holds, as far as it decides where the image runs.
using Holdings = std::map<Target, HeldCode>;

}  // namespace launchcheck
