// shared-overrun: an access lies outside a shared array, or outside the dynamic size that the launch gives.

#include <cstdint>
#include <optional>

#include "dryrun/rules/rules.h"

namespace launchcheck::ptx {
namespace {

// The furthest access is kept, since it tells how much is needed.
class SharedOverrun : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void access(const Access& access) override {
        const auto& area = *access.area;
        if (area.space != Space::shared || access.outside == 0 || !access.actor.is_sure()) return;
        auto furthest = first_of(access.outside);
        for_each_lane(access.outside, [&](unsigned lane) {
            if (access.offsets[lane] > access.offsets[furthest]) furthest = lane;
        });
        const auto excess = access.offsets[furthest] + access.bytes - static_cast<std::int64_t>(*area.size);
        if (furthest_ && excess <= furthest_->offset + furthest_->bytes - furthest_->size) return;
        using enum Witness::Kind;
        furthest_ = witness_of(access, furthest, area.variable->size ? shared_overrun : dynamic_shared_overrun);
    }

    void conclude(std::uint64_t /*most_steps*/) override {
        if (furthest_) report(*furthest_, shared_overrun_finding(*furthest_, scene));
    }

private:
    std::optional<Witness> furthest_;
};

}  // namespace

Rule shared_overrun(Machine& machine) { return std::make_unique<SharedOverrun>(machine); }

Finding shared_overrun_finding(const Witness& witness, const Scene& scene) {
    const auto message = format("{}, which has {}", access_text(witness), witness.size);
    const auto needed = witness.offset + witness.bytes;
    if (scene.language == Language::pallas)
        return advised(rule::shared_overrun, message, "All SMEM refs of a kernel lie in one piece of shared memory.",
                       "Keep the index or the slice within the shape of its ref.");
    if (witness.kind == Witness::Kind::shared_overrun || witness.offset < 0) {
        const bool is_near = needed <= 2 * witness.size;
        return advised(
            rule::shared_overrun, message, "Each block has its own shared memory, from byte 0 on.",
            witness.offset < 0 ? "The index falls below 0. Let the first threads skip this access, or mend the "
                                 "condition that is meant to skip it."
            : is_near ? "Look for a loop or a condition that goes a step too far, as with <= in place of <. If the "
                        "index is right, make the array larger."
                      : "Index it by threadIdx alone, and make it large enough for the block.");
    }
    const auto as_elements = witness.size * witness.bytes;
    const auto* why = witness.size == 0 ? "It is dynamic shared memory, and the launch gives none."
                      : needed <= as_elements && 2 * needed > as_elements
                          ? "It is dynamic shared memory, and the launch's size looks like a count of elements."
                          : "It is dynamic shared memory, whose size the launch gives.";
    return advised(rule::shared_overrun, message, why,
                   format("Pass its size in bytes as {}. The threads that were run need {}.",
                          terms_of(scene.language).shared_size, needed));
}

}  // namespace launchcheck::ptx
