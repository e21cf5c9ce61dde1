// The fields of what reports and records hold beside findings.

#pragma once

#include <optional>
#include <string>

#include "json/finding_fields.h"
#include "model/input_error.h"
#include "model/report.h"
#include "model/text.h"

namespace launchcheck {

template <class Io>
void fields(Io& io, Subject<Io, Occupancy> occupancy) {
    auto limited_by = Io::reads ? std::vector<std::string>{} : limiting_resources(occupancy);
    io.required("blocks_per_sm", occupancy.blocks_per_sm);
    io.required("warps_per_sm", occupancy.warps_per_sm);
    io.required("max_warps_per_sm", occupancy.max_warps_per_sm);
    io.defaulted("limited_by", limited_by);
    io.optional("warps_by_block_size", occupancy.warps_by_block_size);
    if constexpr (Io::reads) {
        if (occupancy.max_warps_per_sm == 0) throw InputError{"max_warps_per_sm is 0"};
        for (const auto resource : resources) {
            if (std::ranges::find(limited_by, to_text(resource)) != limited_by.end())
                occupancy.allowed.at(static_cast<std::size_t>(resource)) = occupancy.blocks_per_sm;
        }
    }
}

template <class Io>
void fields(Io& io, Subject<Io, KernelStats> stats) {
    io.required("kernel", stats.kernel);
    io.required("architecture", stats.architecture);
    io.required("launches", stats.launches);
    io.optional("registers", stats.registers);
    io.defaulted("shapes", stats.shapes);
    io.required("more_shapes", stats.has_more_shapes);
    io.required("occupancy", stats.occupancy);
    io.required("peaks", stats.peaks);
}

template <class Io>
void fields(Io& io, Subject<Io, KernelCoverage> entry) {
    io.required("kernel", entry.kernel);
    io.required("checked", entry.checked);
    io.optional("cause", entry.cause);
    io.optional("reason", entry.reason);
    io.optional("remedy", entry.remedy);
    io.optional("location", entry.location);
}

template <class Io>
void fields(Io& io, Subject<Io, std::optional<Ending>> ending) {
    auto status = ending && !ending->by_signal ? std::optional{ending->number} : std::nullopt;
    auto signal = ending && ending->by_signal ? signal_name(ending->number) : "";
    io.optional("exit_status", status);
    io.optional("signal", signal);
    if constexpr (Io::reads) {
        if (const auto number = signal.empty() ? std::nullopt : signal_named(signal)) ending = {*number, true};
        if (status) ending = {*status};
    }
}

}  // namespace launchcheck
