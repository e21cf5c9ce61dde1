#include "report/formats/occupancy_plot.h"

#include <algorithm>

#include "model/text.h"

namespace launchcheck {
namespace {

constexpr std::size_t bar_pitch = 12;
constexpr std::size_t plot_height = 100;  // So that a percent is one unit.

std::string bars_of(const Occupancy& occupancy) {
    const auto own_warps = occupancy.blocks_per_sm == 0 ? 0 : occupancy.warps_per_sm / occupancy.blocks_per_sm;
    std::string bars;
    for (std::size_t i = 0; i < occupancy.warps_by_block_size.size(); ++i) {
        const Occupancy there{.warps_per_sm = occupancy.warps_by_block_size[i],
                              .max_warps_per_sm = occupancy.max_warps_per_sm};
        const auto percent = std::min<std::uint64_t>(occupancy_percent(there), plot_height);
        bars += text(R"(<rect{} x="{}" y="{}" width="{}" height="{}"><title>{} threads: {}%</title></rect>)",
                     i + 1 == own_warps ? R"( class="own")" : "", i * bar_pitch + 1, plot_height - percent,
                     bar_pitch - 2, percent, (i + 1) * warp_size, percent);
    }
    return bars;
}

std::string axes_for(std::size_t bars) {
    const auto width = bars * bar_pitch;
    std::string svg;
    for (const std::size_t percent : {0, 50, 100}) {
        svg += text(R"(<path d="M0 {0}h{1}"/><text x="-4" y="{2}" text-anchor="end">{3}%</text>)",
                    plot_height - percent, width, plot_height - percent + 4, percent);
    }
    for (std::size_t warps = 4; warps <= bars; warps += 4) {
        svg += text(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", warps * bar_pitch - bar_pitch / 2,
                    plot_height + 14, warps * warp_size);
    }
    return svg +
           text(R"(<text x="{}" y="{}" text-anchor="middle">threads in a block</text>)", width / 2, plot_height + 30);
}

}  // namespace

std::string occupancy_plot(const Occupancy& occupancy, PlotSize size) {
    const auto bars = occupancy.warps_by_block_size.size();
    if (bars == 0) return "";
    const auto* start = R"(<svg role="img" aria-label="Occupancy for each size of block")";
    if (size == PlotSize::for_a_table) {
        return text(R"({} class="small" viewBox="0 0 {} {}">{}</svg>)", start, bars * bar_pitch, plot_height,
                    bars_of(occupancy));
    }
    return text(R"({} viewBox="-40 -10 {} {}">{}{}</svg>)", start, bars * bar_pitch + 54, plot_height + 46,
                axes_for(bars), bars_of(occupancy));
}

}  // namespace launchcheck
