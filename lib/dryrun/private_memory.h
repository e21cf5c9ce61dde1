#pragma once

#include <cstdint>
#include <map>

#include "dryrun/value.h"

namespace launchcheck::ptx {

// The local memory of a warp's threads, and the arguments of their calls. It keeps whole values, so that a pointer
// stays one. What it does not hold is vague.
class PrivateMemory {
public:
    void load(Bits address, unsigned size, Lanes lanes, Value& into) const;
    void store(Bits address, unsigned size, Lanes lanes, const Value& value);

    // Returns how many values it looked at.
    std::size_t forget(Lanes lanes, Bits first = 0, Bits end = ~Bits{0});
    void clear() { cells_.clear(); }

private:
    struct Cell {
        unsigned size = 0;
        Value value;
    };

    Value pieced_together(Bits address, unsigned size, Lanes lanes) const;

    std::map<Bits, Cell> cells_;
};

}  // namespace launchcheck::ptx
