#include "rules/twins.h"

#include "model/text.h"
#include "rules/effective.h"
#include "rules/occupancy.h"
#include "rules/overrun_fix.h"

namespace launchcheck {

Finding twin_finding(const Witness& witness, const Witnessed& seen) {
    using Kind = Witness::Kind;
    auto finding = witness_finding(witness, seen);
    finding.notes.clear();
    if (witness.kind != Kind::misaligned_access) {
        const std::int64_t element = witness.element.bytes;
        if (element > 1 && witness.value % element == 0) {
            finding.notes.push_back(text("In elements of {} bytes, that is index {} in an array of {}.", element,
                                         witness.value / element, witness.other / element));
        }
        if (witness.may_mean_another)
            finding.notes.emplace_back(
                "The pointer may be one of several. The address lies in none of their buffers, and this is the "
                "nearest.");
        finding.fix = {witness.is_from_data
                           ? "The address depends on a value from memory. Check that value against the "
                             "size before the access, or mend the code that wrote it."
                           : overrun_fix(witness, seen)};
    }
    finding.notes.emplace_back(witness.writes ? "--gpu-checks dropped the write, so later results may be wrong."
                                              : "--gpu-checks gave the read 0, so later results may be wrong.");
    if (witness.kind == Kind::padding_read)
        finding.notes.emplace_back(
            "Those bytes are the pool's padding. Without --gpu-checks, the read finds junk there.");
    return finding;
}

std::uint32_t registers_for_twin(const LaunchFacts& facts) {
    constexpr std::uint32_t most_registers = 255;
    const auto room_of = [&](const Kernel& kernel) {
        const auto threads = to_dimension(effective_block(facts).volume());
        return std::pair{largest_block(kernel, facts.device),
                         occupancy(kernel, facts.device, threads, facts.launch.granted_shared()).blocks_per_sm};
    };
    const auto room = room_of(facts.kernel);
    auto twin = facts.kernel;
    for (twin.registers = most_registers; twin.registers > facts.kernel.registers && room_of(twin) != room;)
        --*twin.registers;
    return *twin.registers;
}

}  // namespace launchcheck
