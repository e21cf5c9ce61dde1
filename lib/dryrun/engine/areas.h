#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/launch.h"
#include "model/witness.h"
#include "ptx/program.h"

namespace launchcheck::ptx {

struct Scene {
    const Program& program;
    Launch launch;  // With the block, the grid and the cluster that really run.
    std::string arguments;
    std::vector<bool> unknown_parameters;  // By index. So are those that `arguments` is too short for.
    FindAllocation find_allocation;
    std::vector<GivenArray> arrays;
};

// The pieces of memory that a kernel's pointers point into.

// A buffer's address is real. A variable's is made up, and aligned so well that rounding it up takes no room.
struct Area {
    Space space = Space::generic;
    Bits base = 0;
    std::optional<std::uint64_t> size;
    const Variable* variable = nullptr;
    std::optional<std::uint32_t> argument;  // Where among the arguments a buffer's pointer lies.
    const GivenArray* array = nullptr;      // What that was in Python.
    bool is_tensor = false;

    bool is_of_framework() const { return array != nullptr || is_tensor; }
    bool is_made_up() const { return variable != nullptr; }
    bool is_private() const { return space == Space::local || space == Space::passed; }
    bool has_short_addresses() const { return space == Space::shared || is_private(); }
};

inline constexpr Bits shared_base = 1 << 20;

// As on the GPU, a shared address has its block's rank in its highest byte. PTX does not promise that, but CUTLASS
// reaches the first block of a pair by clearing a bit there.
inline constexpr unsigned rank_shift = 24;
inline std::uint32_t rank_of(Bits shared_address) { return static_cast<std::uint32_t>(shared_address) >> rank_shift; }
inline Bits without_rank(Bits shared_address) { return shared_address & ((Bits{1} << rank_shift) - 1); }

// They are known by number, and 0 is none.
class Areas {
public:
    explicit Areas(const Scene& scene);

    const Area& operator[](std::uint16_t number) const { return areas_[number]; }

    static std::uint16_t of_variable(std::uint32_t variable) { return static_cast<std::uint16_t>(variable + 1); }
    std::uint16_t of_argument(std::uint32_t offset, Bits pointer);

    // For an address whose origin was lost.
    std::uint16_t holding(Bits address, Space space);

    // "`tile`", or "the allocation of argument 0".
    std::string name_of(const Area& area) const;

    std::uint32_t shared_bytes() const { return shared_bytes_; }

private:
    std::uint16_t add_buffer(Bits address, std::optional<std::uint32_t> argument);

    const Scene& scene_;
    std::deque<Area> areas_{1};
    std::map<Bits, std::uint16_t> by_base_;
    std::map<std::uint32_t, std::uint16_t> by_argument_;
    std::uint32_t shared_bytes_ = 0;
    int searches_left_ = 256;
};

}  // namespace launchcheck::ptx
