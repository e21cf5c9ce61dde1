#pragma once

#include <cstdint>

#include "dryrun/checks/check.h"

namespace launchcheck::ptx {

// In the block past the grid, the first thread would make a write that the last would not, though the grid's last does.
class GridTooSmall : public Check {
public:
    using Check::Check;

    void conclude(std::uint64_t most_steps) override;

private:
    void look_past(Axis axis, std::uint64_t most_steps);
};

}  // namespace launchcheck::ptx
