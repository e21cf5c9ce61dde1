#include "dryrun/rules/tensor_overrun.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace launchcheck::ptx {
namespace {

// PyTorch and CuPy iteration each tensor up to this.
constexpr std::uint64_t pool_granule = 512;

bool is_from(const TensorOverrun::Stray& stray, const Program& program, const Area* area, std::uint32_t place) {
    const auto& [one, other] = std::tie(program.code[stray.place], program.code[place]);
    const auto& [here, there] = std::tie(program.locations[one.location], program.locations[other.location]);
    return stray.area == area && one.op == other.op && here.file == there.file && here.line == there.line;
}

class StrayFollower : public Observer {
public:
    StrayFollower(const Program& program, std::vector<TensorOverrun::Stray>& strays)
        : program_{program}, strays_{strays} {}

    Lanes taint(const Access& read, Lanes /*unwritten*/) override {
        return read.area->is_tensor && read.actor.is_sure() ? read.outside : 0;
    }

    void use(const Use& use) override {
        const bool is_mask = program_.code[use.actor.instruction].has(trait::access);
        if (use.kind == Use::Kind::lost || (use.may_be_spare(program_) && !is_mask) || !use.actor.is_sure()) return;
        for (auto& stray : strays_) {
            if (is_from(stray, program_, use.taint.area, use.taint.actor.place)) stray.has_effect = true;
        }
    }

private:
    const Program& program_;
    std::vector<TensorOverrun::Stray>& strays_;
};

}  // namespace

TensorOverrun::Stray& TensorOverrun::stray_for(const Access& access, unsigned lane) {
    const auto found = std::ranges::find_if(strays_, [&](const Stray& each) {
        return each.witness.writes == access.writes && is_from(each, scene.program, access.area, access.actor.place);
    });
    if (found != strays_.end()) return *found;
    auto first = witness_of(Witness::Kind::buffer_overrun, access, lane, *access.area->size);
    first.excess = 0;
    return strays_.emplace_back(Stray{.area = access.area,
                                      .place = access.actor.place,
                                      .witness = first,
                                      .may_be_meant = may_be_meant(access, lane),
                                      .has_effect = access.writes});
}

void TensorOverrun::access(const Access& access) {
    const auto& area = *access.area;
    if (!area.is_of_framework() || !access.actor.is_sure()) return;
    if (access.inside() != 0 && &area != last_in_bounds_) used_in_bounds_.insert(last_in_bounds_ = &area);
    const auto lanes = access.outside & ~access.wrapped;
    if (lanes == 0) return;
    auto& stray = stray_for(access, first_of(lanes));
    const auto size = static_cast<std::int64_t>(*area.size);
    const auto padded = static_cast<std::int64_t>(area.is_tensor ? round_up(size, pool_granule) : size);
    for_each_lane(lanes, [&](unsigned lane) {
        const auto begin = access.offsets[lane];
        const auto end = static_cast<std::int64_t>(static_cast<Bits>(begin) + access.bytes);
        auto& excess = *stray.witness.excess;
        const auto past_end = static_cast<std::int64_t>(static_cast<Bits>(end) - size);
        if (stray.witness.value < 0 ? begin < excess : begin >= 0 && past_end > excess)
            excess = begin < 0 ? begin : past_end;
        stray.is_in_padding = stray.is_in_padding && begin >= 0 && end <= padded;
        stray.runs_over_edge = stray.runs_over_edge || (begin <= size && end >= 0);
        stray.is_in_no_buffer =
            stray.is_in_no_buffer || !is_allocated(area.base + begin) || !is_allocated(area.base + end - 1);
    });
}

void TensorOverrun::follow_reads(std::uint64_t most_steps) {
    StrayFollower follower{scene.program, strays_};
    const std::array<Observer*, 1> observers{&follower};
    run_block(machine, {strays_.front().witness.thread.block, observers, most_steps, Depth::taints});
}

// A pointer that is only a base for offsets may lie in any tensor.
void TensorOverrun::conclude(std::uint64_t most_steps) {
    std::erase_if(strays_,
                  [&](const Stray& each) { return !each.is_in_no_buffer && !used_in_bounds_.contains(each.area); });
    if (strays_.empty()) return;
    if (std::ranges::none_of(strays_, &Stray::is_certain)) follow_reads(most_steps);
    const auto& worst = *std::ranges::max_element(strays_, {}, [&](const Stray& each) {
        return std::array{each.is_certain(), !each.is_harmless(), each.witness.writes};
    });
    witness = worst.witness;
    witness->is_certain = worst.is_certain();
    if (worst.is_in_another()) witness->kind = Witness::Kind::buffer_overrun_into_another;
    if (!worst.is_harmless()) return;
    witness->kind = Witness::Kind::padding_read;
    for (const auto& each : strays_) witness->unused_reads.push_back(each.witness.location);
}

}  // namespace launchcheck::ptx
