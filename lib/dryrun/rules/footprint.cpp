#include "dryrun/rules/footprint.h"

#include <algorithm>
#include <cstring>

namespace launchcheck::ptx {

void FootprintRecorder::access(const Access& access) {
    const auto lanes = access.inside() & ~access.wrapped;
    if (!access.area->argument || lanes == 0 || !access.actor.is_sure()) return;
    const auto& instruction = machine_.program.code[access.actor.instruction];
    if (instruction.op == Op::load && !instruction.is_used) return;
    const auto kind = !access.writes ? AccessKind::reads : access.reads ? AccessKind::updates : AccessKind::writes;
    const auto end_at = [&](unsigned lane) {
        End end{access.actor, access.offsets[lane], access.bytes};
        end.actor.lanes = only(lane);
        return end;
    };
    auto ends =
        std::ranges::find_if(all_, [&](const Ends& each) { return each.area == access.area && each.kind == kind; });
    if (ends == all_.end())
        ends = all_.insert(ends, {access.area, kind, end_at(first_of(lanes)), end_at(first_of(lanes))});
    for (const auto lane : {first_of(lanes), last_of(lanes)}) {
        if (access.offsets[lane] < ends->lowest.offset) ends->lowest = end_at(lane);
        if (access.offsets[lane] > ends->highest.offset) ends->highest = end_at(lane);
    }
}

std::vector<AccessRange> FootprintRecorder::ranges() const {
    const auto& scene = machine_.scene;
    std::vector<AccessRange> all;
    for (const auto& ends : all_) {
        const auto& area = *ends.area;
        Bits pointer = 0;
        std::memcpy(&pointer, &scene.arguments[*area.argument], sizeof pointer);
        const auto sample_of = [&](const End& end) {
            const auto thread = end.actor.warp * warp_size + first_of(end.actor.lanes);
            return Sample{static_cast<std::int64_t>(area.base + end.offset - pointer),
                          end.bytes,
                          {end.actor.block, index_in(scene.launch.block, thread)},
                          scene.program.location_of(end.actor.place)};
        };
        all.push_back(
            {*area.argument, ends.kind, machine_.areas.name_of(area), sample_of(ends.lowest), sample_of(ends.highest)});
    }
    return all;
}

}  // namespace launchcheck::ptx
