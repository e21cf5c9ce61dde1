#include "instrument/findings.h"

#include "dryrun/rules/rules.h"
#include "limits/effective.h"
#include "limits/occupancy.h"
#include "model/text.h"

namespace launchcheck {

Finding gpu_finding(const Witness& witness, const KernelCode& code, const std::string& kernel, const Launch& launch,
                    bool was_dropped) {
    using Kind = Witness::Kind;
    const ptx::Scene scene{
        .program = *code.program, .launch = launch, .kernel = kernel, .language = code.writing().language};
    const bool is_shared = witness.kind == Kind::shared_overrun || witness.kind == Kind::dynamic_shared_overrun;
    auto finding = ptx::with_witness(!witness.is_overrun() ? ptx::misaligned_finding(witness)
                                     : is_shared           ? ptx::shared_overrun_finding(witness, scene)
                                                           : ptx::buffer_overrun_finding(witness, scene),
                                     witness);
    finding.notes.clear();
    if (witness.kind != Kind::misaligned_access) {
        const std::int64_t element = witness.element_bytes;
        if (element > 1 && witness.offset % element == 0) {
            finding.notes.push_back(format("In elements of {} bytes, that is index {} in an array of {}.", element,
                                           witness.offset / element, witness.size / element));
        }
        if (witness.may_mean_another)
            finding.notes.emplace_back(
                "The pointer may be one of several. The address lies in none of their buffers, and this is the "
                "nearest.");
        if (witness.is_from_data) {
            finding.fix = {
                "The address depends on a value from memory. Check that value against the size before the "
                "access, or mend the code that wrote it."};
        } else if (witness.kind == Kind::dynamic_shared_overrun && witness.offset >= 0) {
            finding.fix = {"Give the launch more dynamic shared memory, or mend the condition around this access."};
        } else if (!is_shared) {
            finding.fix = {ptx::overrun_fix(witness, scene)};
        }
    }
    if (!was_dropped) {
        finding.notes.emplace_back(not_stopped_note);
        return finding;
    }
    finding.notes.emplace_back(witness.writes ? "--gpu-checks dropped the write, so later results may be wrong."
                                              : "--gpu-checks gave the read 0, so later results may be wrong.");
    if (witness.kind == Kind::padding_read)
        finding.notes.emplace_back(
            "Those bytes are the pool's padding. Without --gpu-checks, the read finds junk there.");
    return finding;
}

std::uint32_t registers_when_instrumented(const LaunchFacts& facts) {
    constexpr std::uint32_t most_registers = 255;
    const auto room_of = [&](const Kernel& kernel) {
        const auto threads = to_dimension(effective_block(facts).volume());
        return std::pair{largest_block(kernel, facts.device),
                         occupancy(kernel, facts.device, threads, facts.launch.granted_shared()).blocks_per_sm};
    };
    const auto room = room_of(facts.kernel);
    auto instrumented = facts.kernel;
    for (instrumented.registers = most_registers;
         instrumented.registers > facts.kernel.registers && room_of(instrumented) != room;)
        --*instrumented.registers;
    return *instrumented.registers;
}

}  // namespace launchcheck
