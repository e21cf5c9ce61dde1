#pragma once

#include <cstdint>
#include <string>

#include "model/occupancy.h"

namespace launchcheck {

enum class PlotSize : std::uint8_t { with_axes, for_a_table };

// An SVG element with a bar for each size of block. The launch's own has the class "own". Empty if the sizes are not
// known.
std::string occupancy_plot(const Occupancy& occupancy, PlotSize size);

}  // namespace launchcheck
