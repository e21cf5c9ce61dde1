// A GPU. A `DeviceSheet` is all that is known of it, with the source of each value. A `Device` is what the rules need.

#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/launch.h"

namespace launchcheck {

inline constexpr std::uint32_t warp_size = 32;

struct ComputeCapability {
    std::uint32_t major = 0;
    std::uint32_t minor = 0;

    // From the number in an architecture's name: 86 for sm_86, 120 for sm_120.
    static constexpr ComputeCapability from_number(std::uint32_t number) { return {number / 10, number % 10}; }

    auto operator<=>(const ComputeCapability&) const = default;
};

// A GPU's limits on launching. Memory is in bytes.
struct Device {
    std::string name;          // Empty for a bare architecture.
    std::optional<int> index;  // For a GPU of this machine.
    ComputeCapability compute_capability;
    std::optional<std::uint32_t> multiprocessors;

    std::uint32_t max_threads_per_block = 0;
    Dim3 max_block;
    Dim3 max_grid;
    std::uint32_t max_threads_per_sm = 0;
    std::uint32_t max_blocks_per_sm = 0;

    std::uint32_t registers_per_sm = 0;
    std::optional<std::uint32_t> registers_per_block;
    std::optional<std::uint32_t> registers_per_thread;

    std::uint32_t shared_per_block = 0;
    std::uint32_t shared_per_block_opt_in = 0;
    std::uint32_t shared_per_sm = 0;
    std::uint32_t reserved_shared_per_block = 0;

    bool cooperative_launch = false;
    bool cluster_launch = false;
    std::optional<std::uint32_t> non_portable_cluster_blocks;  // Where a probe found it.
};

enum class Limit : std::uint8_t {
    max_threads_per_block,
    max_block,
    max_grid,
    shared_per_block,
    shared_per_block_opt_in,
    shared_per_sm,
    reserved_shared_per_block,
    registers_per_thread,
    registers_per_block,
    registers_per_sm,
    local_per_thread,
    parameter_bytes,
    portable_cluster_blocks,
    non_portable_cluster_blocks,
    cooperative_launch,
    multiprocessors,
    max_threads_per_sm,
    max_blocks_per_sm,
    watchdog,
};

struct LimitRow {
    enum class Kind : std::uint8_t { count, bytes, size, flag };

    Limit limit;
    std::string_view key;  // In JSON.
    std::string_view label;
    Kind kind;
};

// clang-format off
inline constexpr auto limit_rows = [] {
    using enum LimitRow::Kind;
    return std::to_array<LimitRow>({
        {Limit::max_threads_per_block,       "max_threads_per_block",       "Threads per block",        count},
        {Limit::max_block,                   "max_block",                   "Block",                    size},
        {Limit::max_grid,                    "max_grid",                    "Grid",                     size},
        {Limit::shared_per_block,            "shared_per_block",            "Shared memory per block",  bytes},
        {Limit::shared_per_block_opt_in,     "shared_per_block_opt_in",     "Shared memory, opt-in",    bytes},
        {Limit::shared_per_sm,               "shared_per_sm",               "Shared memory per SM",     bytes},
        {Limit::reserved_shared_per_block,   "reserved_shared_per_block",   "Shared memory, reserved",  bytes},
        {Limit::registers_per_thread,        "registers_per_thread",        "Registers per thread",     count},
        {Limit::registers_per_block,         "registers_per_block",         "Registers per block",      count},
        {Limit::registers_per_sm,            "registers_per_sm",            "Registers per SM",         count},
        {Limit::local_per_thread,            "local_per_thread",            "Local memory per thread",  bytes},
        {Limit::parameter_bytes,             "parameter_bytes",             "Kernel parameters",        bytes},
        {Limit::portable_cluster_blocks,     "portable_cluster_blocks",     "Cluster",                  count},
        {Limit::non_portable_cluster_blocks, "non_portable_cluster_blocks", "Cluster, non-portable",    count},
        {Limit::cooperative_launch,          "cooperative_launch",          "Cooperative launch",       flag},
        {Limit::multiprocessors,             "multiprocessors",             "Multiprocessors (SMs)",    count},
        {Limit::max_threads_per_sm,          "max_threads_per_sm",          "Threads per SM",           count},
        {Limit::max_blocks_per_sm,           "max_blocks_per_sm",           "Blocks per SM",            count},
        {Limit::watchdog,                    "watchdog",                    "Watchdog",                 flag},
    });
}();
// clang-format on

inline const LimitRow& row_of(Limit limit) { return limit_rows.at(static_cast<std::size_t>(limit)); }

struct LimitValue {
    Dim3 value;  // Only x, unless it is a size.
    bool from_architecture = false;
};

// What a live driver says of itself.
struct DriverFacts {
    std::string cuda_version;
    std::string newest_ptx;  // Empty for a driver newer than our table.
    std::string compute_mode;
    bool mig = false;
};

struct ProbeResult {
    std::string name;
    std::string label;
    std::optional<std::uint32_t> claimed;
    bool claim_from_architecture = false;
    std::optional<std::uint32_t> found;  // The most with which a kernel ran and proved it.
    std::string past_limit;              // What happened one step past `found`. Empty if the search stopped short.
    std::string note;                    // Why the search stopped short, or did not run.

    bool is_exact() const { return found && !past_limit.empty(); }
};

struct DeviceSheet {
    std::string name;
    std::optional<int> index;
    ComputeCapability compute_capability;
    std::map<Limit, LimitValue> limits;  // One that is unknown is absent.
    std::optional<DriverFacts> driver;
    std::vector<ProbeResult> probes;

    std::optional<std::uint32_t> number(Limit limit) const {
        const auto found = limits.find(limit);
        return found == limits.end() ? std::nullopt : std::optional{found->second.value.x};
    }
};

DeviceSheet sheet_of(const Device& device);

// Throws an InputError that names the limits that the rules need and the sheet lacks.
Device device_of(const DeviceSheet& sheet);

}  // namespace launchcheck
