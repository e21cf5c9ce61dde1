// warp-mask: the mask of a shuffle, a vote or __syncwarp lacks its caller, or names a lane that never comes.

#include <string_view>
#include <utility>

#include "dryrun/rules/rules.h"

namespace launchcheck::ptx {
namespace {

std::string_view name_of_exchange(std::string_view name) {
    return name.starts_with("shfl")      ? "a shuffle"
           : name.starts_with("barrier") ? "__syncwarp"
           : name.starts_with("redux")   ? "a warp reduction"
                                         : "a vote";
}

class WarpMask : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void bad_mask(const BadMask& bad) override {
        if (mistake) return;
        const auto witness = witness_of(bad.actor, first_of(bad.actor.lanes));
        const auto lane = first_of(bad.absent.value_or(bad.actor).lanes);
        const auto call = format("{} calls {} with the mask {:#010x}", to_text(witness.thread),
                                 name_of_exchange(bad.instruction.row->name), bad.mask);
        if (!bad.absent) {
            return report(
                witness,
                advised(
                    rule::warp_mask, format("{}, which lacks its own lane, {}", call, lane),
                    "The mask must name every lane that makes the call. Otherwise the result is undefined, and the GPU "
                    "may fault.",
                    format("Use 0xffffffff if the whole warp makes the call. Otherwise get the mask from {} before the "
                           "branch.",
                           terms.ballot)));
        }
        auto finding = advised(
            rule::warp_mask, format("{}, and lane {} never reaches that call", call, lane),
            "It waits for every lane of the mask that has not exited. The result is undefined, and the kernel may "
            "hang.",
            format("Move the call out of the condition, or get the mask from {} before the branch.", terms.ballot));
        const auto absent = witness_of(*bad.absent, lane);
        finding.related.push_back(
            {format("Thread {} waits elsewhere instead.", to_text(absent.thread.thread)), absent.location});
        report(witness, std::move(finding));
    }
};

}  // namespace

Rule warp_mask(Machine& machine) { return std::make_unique<WarpMask>(machine); }

}  // namespace launchcheck::ptx
