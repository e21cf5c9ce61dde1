#include "instrument/findings.h"

#include <cstdlib>

#include "dryrun/rules/rules.h"
#include "limits/effective.h"
#include "limits/occupancy.h"
#include "model/catalogue.h"
#include "model/text.h"

namespace launchcheck {

namespace {

using Kind = Witness::Kind;

Finding overrun_finding(const Witness& witness, const ptx::Scene& scene) {
    const bool is_shared = witness.kind == Kind::shared_overrun || witness.kind == Kind::dynamic_shared_overrun;
    auto finding =
        is_shared ? ptx::shared_overrun_finding(witness, scene) : ptx::buffer_overrun_finding(witness, scene);
    finding.notes.clear();
    const std::int64_t element = witness.element_bytes;
    const auto& array = witness.array;
    if (const auto index = array ? array->element_at(array->address + witness.offset) : std::nullopt) {
        finding.notes.push_back(
            format("That is {}, by the shape {} of the kernel's first launch.", *index, array->shape()));
    } else if (element > 1 && witness.offset % element == 0) {
        finding.notes.push_back(format("In elements of {} bytes, that is index {} in an array of {}.", element,
                                       witness.offset / element, witness.size / element));
    }
    if (witness.may_mean_another)
        finding.notes.emplace_back(
            "The pointer may be one of several. The address lies in none of their buffers, and this is the nearest.");
    if (witness.is_from_data) {
        finding.fix = {
            "The address depends on a value from memory. Check that value against the size before the "
            "access, or mend the code that wrote it."};
    } else if (witness.kind == Kind::dynamic_shared_overrun && witness.offset >= 0) {
        finding.fix = {"Give the launch more dynamic shared memory, or mend the condition around this access."};
    } else if (!is_shared) {
        finding.fix = {ptx::overrun_fix(witness, scene)};
    }
    if (!is_shared) explain_wrapped_index(finding, witness);
    return finding;
}

Finding finding_of_kind(const Witness& witness, const ptx::Scene& scene) {
    if (witness.is_overrun()) return overrun_finding(witness, scene);
    if (witness.kind == Kind::freed_access)
        return advised(rule::bad_pointer, ptx::access_text(witness),
                       "The kernel loaded that pointer from memory, and its buffer had been freed before the launch.",
                       "Keep each buffer for as long as a table or a struct points to it.");
    auto finding = ptx::misaligned_finding(witness);
    finding.notes.clear();
    return finding;
}

}  // namespace

// An index that passes 2^31 becomes negative, and an unsigned one that falls below 0 becomes about 2^32.
void explain_wrapped_index(Finding& finding, const Witness& witness) {
    constexpr std::int64_t half = std::int64_t{1} << 31;
    constexpr std::int64_t near = half / 64;
    if (witness.size == 0 || (witness.offset >= 0 && witness.offset / 2 < witness.size)) return;
    const auto sign_of_wrap = [&](std::int64_t index, std::int64_t element) -> std::string {
        for (const auto wrap : {-half, half, 2 * half, -2 * half}) {
            if (index > wrap - near && index < wrap + near)
                return format("is near {}2^{}", wrap < 0 ? "-" : "", std::abs(wrap) == half ? 31 : 32);
        }
        // A small negative index is more likely a marker for padding.
        const bool would_fit = index < -near && index >= -half && index + 2 * half < witness.size / element;
        return would_fit ? "would lie in the buffer with 2^32 added" : "";
    };
    for (std::int64_t element = witness.bytes; element >= 1; element /= 2) {
        const auto sign = sign_of_wrap(witness.offset / element, element);
        if (sign.empty()) continue;
        finding.notes.push_back(
            format("In elements of {}, that is index {}, which {}. So an index of 32 bits has probably wrapped around.",
                   counted(element, "byte"), witness.offset / element, sign));
        finding.fix = {
            "Calculate the index in 64 bits, and keep it from falling below 0. For a library's kernel, give it "
            "smaller tensors."};
        return;
    }
}

Finding gpu_finding(const Witness& witness, const KernelCode& code, const std::string& kernel, const Launch& launch,
                    bool was_dropped) {
    const ptx::Scene scene{
        .program = *code.program, .launch = launch, .kernel = kernel, .language = code.writing().language};
    auto of_this_launch = witness;
    of_this_launch.array.reset();  // Python is asked only at a kernel's first launch.
    auto finding = ptx::with_witness(finding_of_kind(witness, scene), of_this_launch);
    const auto op = code.program->code[witness.instruction].op;
    if (op == ptx::Op::bulk_copy) finding.notes.emplace_back("That byte is one end of a bulk copy.");
    if (op == ptx::Op::tensor_copy) {
        finding.notes.emplace_back("That is the last byte of a tensor copy's box, which its map's sizes do not clip.");
        finding.fix = {"Encode the tensor map with the tensor's own sizes and strides."};
    }
    if (!was_dropped || op == ptx::Op::bulk_copy || op == ptx::Op::tensor_copy) {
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
