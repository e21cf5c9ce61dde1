// The host's half of a patched launch: the bounds that it is given, and which of the accesses that it noted are bad.
//
// An instruction may rightly reach a buffer that no argument names, through a pointer from memory. So an access outside
// the named buffers is bad only on further evidence:
//
// - Its instruction has also been in a named buffer, and runs on from there into padding or a neighbour.
// - Its instruction has also been in a named buffer, and the access lies near that, where nothing is allocated.
// - Nothing that we know is allocated there, and the launch faulted.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "instrument/patch/access_check.h"
#include "model/arguments.h"
#include "model/facts.h"
#include "model/witness.h"

namespace launchcheck::patch {

struct Bounds {
    struct Named {
        Extent bytes;
        // Nothing where an argument points between a pool's tensors. That buffer's size is a guess, so accesses in it
        // pass, and none is held against it.
        std::optional<Arguments::Word> word;
    };

    std::vector<Named> buffers;  // By their address.
    Extent shared;               // Within the block's window.
    std::uint32_t shared_end = 0;
    std::uint32_t read_granule = 1;
};

// `is_allocated` also holds between a pool's tensors.
Bounds bounds_for(const LaunchFacts& facts, const Arguments& arguments, bool reads_spare_bytes,
                  const FindAllocation& find, const std::function<bool(std::uint64_t)>& is_allocated);

// The table and its buffers, for results that lie at `results` in the GPU's address space.
std::size_t table_bytes(const Bounds& bounds);
void write_table(char* to, const Bounds& bounds, std::uint64_t results);

// What lay at an address when the kernel was launched.
enum class Place : std::uint8_t { allocation, known_to_driver_alone, freed, unknown };

struct BadAccess {
    Witness witness;
    std::uint32_t instruction = 0;  // The low half of its address.
    Place place = Place::unknown;
    bool has_faulted = false;
    bool is_end_of_copy = false;
};

// The worst one. `has_faulted` tells that a kernel has accessed a bad address, and that this launch had not ended.
std::optional<BadAccess> bad_access_in(const Results& results, const Bounds& bounds, bool has_faulted,
                                       const std::function<Place(std::uint64_t)>& place_of);

// An access to the first or the last byte of a buffer.
struct EndAccess {
    Record record;
    Extent buffer;
    Arguments::Word word;

    Extent bytes() const;
    AccessKind access_kind() const { return static_cast<AccessKind>(record.access.access_kind()); }
    Witness witness() const;
};

// For a launch that has ended.
std::vector<EndAccess> end_accesses_in(const Results& results, const Bounds& bounds);

// Whether it got the bytes as they were before the launch. Another thread's store might also have come first.
bool reads_old_bytes(const EndAccess& access, std::span<const EndAccess> all);

Finding finding_for(const BadAccess& access);

}  // namespace launchcheck::patch
