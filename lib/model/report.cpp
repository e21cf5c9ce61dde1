#include "model/report.h"

#include <csignal>

#include "model/text.h"

namespace launchcheck {

bool KernelStats::absorb(const KernelStats& other) {
    bool changed = false;
    const auto take = [&](auto& own, const auto& value) {
        own = value;
        changed = true;
    };
    launches += other.launches;
    if (other.registers > registers) take(registers, other.registers);
    if (shapes.empty() || other.occupancy.warps_per_sm < occupancy.warps_per_sm) take(occupancy, other.occupancy);
    bool has_more = other.has_more_shapes;
    for (const auto& shape : other.shapes) {
        if (std::ranges::find(shapes, shape) != shapes.end()) continue;
        has_more = has_more || shapes.size() >= most_shapes;
        if (shapes.size() < most_shapes) take(shapes.emplace_back(), shape);
    }
    if (has_more && !has_more_shapes) take(has_more_shapes, true);
    for (const auto& [limit, peak] : other.peaks) {
        if (!peaks.contains(limit) || share_of(peak) > share_of(peaks[limit])) take(peaks[limit], peak);
    }
    return changed;
}

std::string signal_name(int signal) {
    static constexpr std::array<std::pair<int, const char*>, 12> names{{{SIGHUP, "SIGHUP"},
                                                                        {SIGINT, "SIGINT"},
                                                                        {SIGQUIT, "SIGQUIT"},
                                                                        {SIGILL, "SIGILL"},
                                                                        {SIGTRAP, "SIGTRAP"},
                                                                        {SIGABRT, "SIGABRT"},
                                                                        {SIGBUS, "SIGBUS"},
                                                                        {SIGFPE, "SIGFPE"},
                                                                        {SIGKILL, "SIGKILL"},
                                                                        {SIGSEGV, "SIGSEGV"},
                                                                        {SIGPIPE, "SIGPIPE"},
                                                                        {SIGTERM, "SIGTERM"}}};
    for (const auto& [number, name] : names) {
        if (number == signal) return name;
    }
    return format("signal {}", signal);
}

std::optional<int> signal_named(std::string_view name) {
    for (int signal = 1; signal < NSIG; ++signal) {
        if (signal_name(signal) == name) return signal;
    }
    return std::nullopt;
}

}  // namespace launchcheck
