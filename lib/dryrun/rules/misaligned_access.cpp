// misaligned-access: an address is no multiple of its access's size.

#include <algorithm>

#include "dryrun/rules/rules.h"

namespace launchcheck::ptx {
namespace {

// Of a variable's address we know only what its declaration promises.
class MisalignedAccess : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void access(const Access& access) override {
        const auto& area = *access.area;
        const auto low_bits =
            std::min<Bits>(access.alignment, area.variable ? area.variable->alignment : access.alignment) - 1;
        if (mistake || (access.low_bits & low_bits) == 0) return;
        const auto lanes = lanes_where(
            access.inside(), [&](unsigned lane) { return ((area.base + access.offsets[lane]) & low_bits) != 0; });
        if (lanes == 0 || !is_sure(access.actor)) return;
        const auto witness = witness_of(access, first_of(lanes), Witness::Kind::misaligned_access);
        report(witness, misaligned_finding(witness));
    }
};

}  // namespace

Rule misaligned_access(Machine& machine) { return std::make_unique<MisalignedAccess>(machine); }

Finding misaligned_finding(const Witness& witness) {
    return advised(
        rule::misaligned_access,
        format("{} {} {} at byte {} of {}, and that address is no multiple of {}", to_text(witness.thread),
               witness.writes ? "writes" : "reads", counted(witness.bytes, "byte"), witness.offset, witness.memory,
               witness.alignment),
        "The GPU faults on such an access. It often comes from a pointer that was cast to a wider type, such "
        "as float4.",
        format("Keep the pointer and its offsets at multiples of {} bytes, or access the elements one by one.",
               witness.alignment));
}

}  // namespace launchcheck::ptx
