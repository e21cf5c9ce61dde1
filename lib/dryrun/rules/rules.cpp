#include "dryrun/rules/rules.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace launchcheck::ptx {

Witness RuleObserver::witness_of(const Actor& actor, unsigned lane) const {
    return {.thread = thread_of(scene, actor, lane), .location = scene.program.location_of(actor.place)};
}

Witness RuleObserver::witness_of(const Access& access, unsigned lane, Witness::Kind kind) const {
    const auto& area = *access.area;
    auto witness = witness_of(access.actor, lane);
    witness.kind = kind;
    witness.offset = access.offsets[lane];
    witness.size = static_cast<std::int64_t>(area.size.value_or(0));
    witness.memory = machine.areas.name_of(area);
    witness.writes = access.writes;
    witness.bytes = access.bytes;
    witness.alignment = access.alignment;
    witness.buffer = {area.base, area.size.value_or(0), area.is_tensor};
    if (area.array) witness.array = *area.array;
    witness.instruction = access.actor.instruction;
    witness.pointer = area.argument;
    return witness;
}

void RuleObserver::report(const Witness& witness, Finding finding) {
    mistake = {witness, with_witness(std::move(finding), witness)};
}

void RuleObserver::add_caller(Finding& finding, std::uint32_t place) const {
    const auto line = scene.program.locations[scene.program.code[place].location].line;
    if (const auto caller = scene.program.caller_of(place))
        finding.related.push_back({format("Line {} is in a function that is called here.", line), caller});
}

Finding with_witness(Finding finding, const Witness& witness) {
    if (!witness.is_certain && finding.severity == Severity::error) finding.severity = Severity::warning;
    if (const auto& array = witness.array; array && !contains_any(finding.message, {array->type_and_shape()}))
        finding.notes.push_back(format("The type of {} is {}.", array->label, array->type_and_shape()));
    finding.witness = {witness.location, witness.thread.block, witness.thread.thread};
    if (witness.is_overrun() && witness.offset >= 0) {
        const auto end = witness.excess ? static_cast<Bits>(witness.size) + *witness.excess
                                        : static_cast<Bits>(witness.offset) + witness.bytes;
        finding.measure = {end, static_cast<std::uint64_t>(witness.size), Unit::bytes};
    }
    return finding;
}

std::string access_text(const Witness& witness) {
    return format("{} {} byte {} of {}", to_text(witness.thread), witness.writes ? "writes" : "reads", witness.offset,
                  witness.memory);
}

std::vector<std::uint64_t> integer_arguments(const Scene& scene) {
    const auto& arguments = scene.arguments;
    std::vector<std::uint64_t> values;
    for (const auto& [offset, type] : scene.program.numbers_read) {
        if (type.kind == NumberKind::floating || type.bytes > 8 || offset + type.bytes > arguments.size()) continue;
        std::memcpy(&values.emplace_back(), arguments.data() + offset, type.bytes);
    }
    return values;
}

// A square matrix has one side for both.
bool is_given_as_count(std::uint64_t size, const Scene& scene) {
    const auto values = integer_arguments(scene);
    return std::ranges::any_of(values, [&](auto side) {
        return side > 1 && size % side == 0 && (side == size || std::ranges::count(values, size / side) != 0);
    });
}

void FootprintRecorder::access(const Access& access) {
    const auto lanes = access.inside() & ~access.wrapped;
    if (!access.area->argument || lanes == 0) return;
    // A swizzle or a ring may put the ends in any lane.
    auto lowest = first_of(lanes);
    auto highest = lowest;
    for_each_lane(lanes, [&](unsigned lane) {
        if (access.offsets[lane] < access.offsets[lowest]) lowest = lane;
        if (access.offsets[lane] > access.offsets[highest]) highest = lane;
    });
    Bits pointer = 0;
    std::memcpy(&pointer, &machine_.scene.arguments[*access.area->argument], sizeof pointer);
    auto& reach = reaches[*access.area->argument];
    reach.before = std::max(reach.before, pointer - std::min(pointer, access.area->base + access.offsets[lowest]));
    reach.after =
        std::max(reach.after, std::max(pointer, access.area->base + access.offsets[highest] + access.bytes) - pointer);

    const auto& instruction = machine_.program.code[access.actor.instruction];
    if (!access.actor.is_sure() || (instruction.op == Op::load && !instruction.is_used)) return;
    const auto kind = !access.writes ? AccessKind::reads : access.reads ? AccessKind::updates : AccessKind::writes;
    const auto end_at = [&](unsigned lane) {
        End end{access.actor, access.offsets[lane], access.bytes};
        end.actor.lanes = only(lane);
        return end;
    };
    const bool is_after_wait = machine_.order.is_after_predecessor(access.actor.group_warp);
    auto ends = std::ranges::find_if(all_, [&](const Ends& each) {
        return each.area == access.area && each.kind == kind && each.is_after_wait == is_after_wait;
    });
    if (ends == all_.end())
        ends = all_.insert(ends, {access.area, kind, is_after_wait, end_at(lowest), end_at(highest)});
    ends->may_follow_flag = ends->may_follow_flag || access.is_ordered_with_grid || is_signal(access.strength);
    if (access.offsets[lowest] < ends->lowest.offset) ends->lowest = end_at(lowest);
    if (access.offsets[highest] > ends->highest.offset) ends->highest = end_at(highest);
}

std::vector<AccessRange> FootprintRecorder::ranges() const {
    const auto& scene = machine_.scene;
    std::vector<AccessRange> all;
    for (const auto& ends : all_) {
        const auto& area = *ends.area;
        Bits pointer = 0;
        std::memcpy(&pointer, &scene.arguments[*area.argument], sizeof pointer);
        const auto sample_of = [&](const End& end) {
            return Sample{static_cast<std::int64_t>(area.base + end.offset - pointer), end.bytes,
                          thread_of(scene, end.actor, first_of(end.actor.lanes)),
                          scene.program.location_of(end.actor.place)};
        };
        all.push_back({*area.argument, ends.kind, machine_.areas.name_of(area), sample_of(ends.lowest),
                       sample_of(ends.highest), !ends.is_after_wait && !ends.may_follow_flag});
    }
    return all;
}

}  // namespace launchcheck::ptx
