#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "model/names.h"
#include "model/symbol.h"
#include "report/formats/text.h"
#include "report/page.h"

namespace launchcheck {
namespace {

// "32x32", with no trailing sides of 1.
std::string compact(Dim3 size) {
    return size.z != 1   ? format("{}x{}x{}", size.x, size.y, size.z)
           : size.y != 1 ? format("{}x{}", size.x, size.y)
                         : format("{}", size.x);
}

std::string shapes_cell(const KernelStats& stats) {
    if (stats.shapes.empty()) return "";
    const auto& first = stats.shapes.front();
    const auto shape = format("<<<{}, {}{}>>>", compact(first.grid), compact(first.block),
                              first.shared == 0 ? "" : format(", {}", first.shared));
    const auto others = stats.shapes.size() - 1;
    return others == 0 ? shape : format("{} and {}{} more", shape, stats.has_more_shapes ? "over " : "", others);
}

std::string nearest_cell(const KernelStats& stats) {
    const auto nearest =
        std::ranges::max_element(stats.peaks, {}, [](const auto& peak) { return share_of(peak.second); });
    if (nearest == stats.peaks.end()) return "";
    const auto& [limit, peak] = *nearest;
    return format("{:3.0f}% {}: {} of {} {}", std::floor(100 * share_of(peak)), limit, peak.value, peak.limit,
                  name_of(peak.unit));
}

}  // namespace

std::vector<KernelStats> by_launches(std::vector<KernelStats> stats) {
    std::ranges::stable_sort(stats, std::greater{}, &KernelStats::launches);
    return stats;
}

std::vector<std::vector<std::string>> stats_rows(const std::vector<KernelStats>& stats) {
    constexpr std::size_t kernel_width = 48;
    const bool mixed =
        std::ranges::any_of(stats, [&](const auto& each) { return each.architecture != stats.front().architecture; });
    std::vector<std::vector<std::string>> rows{
        {"kernel", "launches", "shapes", "occupancy", "limited by", "nearest limit"}};
    for (const auto& each : stats) {
        const auto name = shortened(each.kernel, kernel_width);
        rows.push_back({mixed ? format("{} on {}", name, each.architecture) : name, format("{:8}", each.launches),
                        shapes_cell(each), format("{:8}%", occupancy_percent(each.occupancy)),
                        joined(limiting_resources(each.occupancy), ", "), nearest_cell(each)});
    }
    return rows;
}

std::string stats_text(const std::vector<KernelStats>& stats, bool colour) {
    if (stats.empty()) return "";
    Page page{colour};
    page.table(stats_rows(by_launches(stats)), true);
    page.blank_line();
    return page.str();
}

}  // namespace launchcheck
