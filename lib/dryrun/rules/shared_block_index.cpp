// shared-block-index: the address of a write to shared memory grows with blockIdx.

#include <cstdint>
#include <map>

#include "dryrun/rules/rules.h"

namespace launchcheck::ptx {
namespace {

// Compares the first thread's writes in the first block and the last. A read does not count: a block may well read its
// own entry of a table that it has loaded whole.
class SharedBlockIndex : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void access(const Access& access) override {
        const auto& actor = access.actor;
        if (!origin::is_linear_in_block(access.origins) || access.area->space != Space::shared || !access.writes ||
            actor.warp != 0 || !holds(actor.lanes, 0) || !actor.is_sure())
            return;
        if (actor.block == Dim3{0, 0, 0}) in_first_.try_emplace(actor.instruction, access.offsets[0]);
        if (actor.block == last_index(scene.launch.grid) && !in_last_.contains(actor.instruction))
            in_last_[actor.instruction] = witness_of(access, 0);
    }

    void conclude(std::uint64_t /*most_steps*/) override {
        for (const auto& [instruction, last] : in_last_) {
            const auto first = in_first_.find(instruction);
            if (mistake || first == in_first_.end() || last.offset <= first->second) continue;
            report(
                last,
                advised(
                    rule::shared_block_index,
                    format("{}, where the first block has byte {}", access_text(last), first->second),
                    format(
                        "The address grows with blockIdx, as if {} were one array for the whole grid. Each block has "
                        "its own.",
                        last.memory),
                    "Index it by threadIdx alone. Blocks can share data only through global memory."));
        }
    }

private:
    std::map<std::uint32_t, std::int64_t> in_first_;
    std::map<std::uint32_t, Witness> in_last_;
};

}  // namespace

Rule shared_block_index(Machine& machine) { return std::make_unique<SharedBlockIndex>(machine); }

}  // namespace launchcheck::ptx
