#include "dryrun/checks/sampler.h"

#include <algorithm>
#include <cstring>

namespace launchcheck::ptx {

void Sampler::access(const Access& access) {
    const auto lanes = access.inside() & ~access.wrapped;
    if (!access.area->argument || lanes == 0 || !access.actor.is_sure()) return;
    const auto& instruction = machine_.program.code[access.actor.instruction];
    if (instruction.op == Op::load && !instruction.is_used) return;
    const auto deed = !access.writes ? Deed::reads : access.reads ? Deed::updates : Deed::writes;
    const auto end_at = [&](unsigned lane) {
        End end{access.actor, access.offsets[lane], access.bytes};
        end.actor.lanes = only(lane);
        return end;
    };
    auto ends =
        std::ranges::find_if(all_, [&](const Ends& each) { return each.area == access.area && each.deed == deed; });
    if (ends == all_.end())
        ends = all_.insert(ends, {access.area, deed, end_at(first_of(lanes)), end_at(first_of(lanes))});
    for (const auto lane : {first_of(lanes), last_of(lanes)}) {
        if (access.offsets[lane] < ends->lowest.offset) ends->lowest = end_at(lane);
        if (access.offsets[lane] > ends->highest.offset) ends->highest = end_at(lane);
    }
}

std::vector<Stretch> Sampler::stretches() const {
    const auto& scene = machine_.scene;
    std::vector<Stretch> all;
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
            {*area.argument, ends.deed, machine_.areas.name_of(area), sample_of(ends.lowest), sample_of(ends.highest)});
    }
    return all;
}

}  // namespace launchcheck::ptx
