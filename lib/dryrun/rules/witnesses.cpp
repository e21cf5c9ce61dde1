#include "dryrun/rules/witnesses.h"

#include <cstdint>
#include <string>
#include <utility>

#include "dryrun/rules/overrun_fix.h"
#include "dryrun/rules/tensors.h"
#include "model/catalogue.h"
#include "model/terms.h"
#include "model/text.h"

namespace launchcheck {
namespace {

using Kind = Witness::Kind;

std::string kind(const Witness& witness) {
    return format("{} {} byte {} of", to_text(witness.thread), witness.writes ? "writes" : "reads", witness.value);
}

Finding shared_overrun(const Witness& witness, const Terms& terms) {
    const auto message = format("{} {}, which has {}", kind(witness), witness.memory, witness.other);
    const auto needed = witness.value + witness.bytes;
    if (witness.kind == Kind::shared_overrun || witness.value < 0) {
        const bool is_near = needed <= 2 * witness.other;
        return advised(
            rule::shared_overrun, message, "Each block has its own shared memory, from byte 0 on.",
            witness.value < 0 ? "The index falls below 0. Let the first threads skip this access, or mend the "
                                "condition that is meant to skip it."
            : is_near ? "Look for a loop or a condition that goes a step too far, as with <= in place of <. If the "
                        "index is right, make the array larger."
                      : "Index it by threadIdx alone, and make it large enough for the block.");
    }
    const auto* why = witness.other == 0 ? "It is dynamic shared memory, and the launch gives none."
                      : witness.other * witness.bytes >= needed
                          ? "It is dynamic shared memory, and the launch's size looks like a count of elements."
                          : "It is dynamic shared memory, whose size the launch gives.";
    return advised(
        rule::shared_overrun, message, why,
        format("Pass its size in bytes as {}. The threads that were run need {}.", terms.shared_size, needed));
}

Finding buffer_overrun(const Witness& witness, const Witnessed& seen) {
    return advised(rule::buffer_overrun, format("{} {}, which has {}", kind(witness), witness.memory, witness.other),
                   witness.kind == Kind::variable_overrun
                       ? "It is a __device__ or __constant__ variable, whose size its declaration gives."
                   : witness.kind == Kind::buffer_overrun
                       ? "That address lies in no allocation. The GPU faults only if it is far enough out."
                       : "That address lies in another allocation.",
                   overrun_fix(witness, seen));
}

Finding divergent_barrier(const Witness& witness, const Terms& terms) {
    const bool exits = witness.kind == Kind::exit_before_barrier;
    auto finding =
        advised(rule::divergent_barrier,
                format("{} {} a barrier at which thread {} waits", to_text(witness.thread),
                       exits ? "exits before" : "skips", to_text(witness.partner.thread.thread)),
                exits ? "A thread that has exited counts as arrived, so this works. It is a mistake only if the thread "
                        "was meant to go on."
                      : "It goes on to access memory, with nothing to order that against the rest of its block.",
                format("Move {} out of the condition, so that every thread of the block reaches it.", terms.barrier));
    if (exits) finding.severity = Severity::note;
    if (exits) finding.fix.reset();
    return finding;
}

Finding misaligned_access(const Witness& witness) {
    return advised(
        rule::misaligned_access,
        format("{} {} {} at byte {} of {}, and that address is no multiple of {}", to_text(witness.thread),
               witness.writes ? "writes" : "reads", counted(witness.bytes, "byte"), witness.value, witness.memory,
               witness.other),
        "The GPU faults on such an access. It often comes from a pointer that was cast to a wider type, such "
        "as float4.",
        format("Keep the pointer and its offsets at multiples of {} bytes, or access the elements one by one.",
               witness.other));
}

Finding warp_mask(const Witness& witness, const Terms& terms) {
    const auto call =
        format("{} calls {} with the mask {:#010x}", to_text(witness.thread), witness.memory, witness.value);
    if (witness.kind == Kind::mask_lacks_caller) {
        return advised(
            rule::warp_mask, format("{}, which lacks its own lane, {}", call, witness.other),
            "The mask must name every lane that makes the call. Otherwise the result is undefined, and the GPU "
            "may fault.",
            format("Use 0xffffffff if the whole warp makes the call. Otherwise get the mask from {} before the branch.",
                   terms.ballot));
    }
    auto finding = advised(
        rule::warp_mask, format("{}, and lane {} never reaches that call", call, witness.other),
        "It waits for every lane of the mask that has not exited. The result is undefined, and the kernel may hang.",
        format("Move the call out of the condition, or get the mask from {} before the branch.", terms.ballot));
    finding.related.push_back({format("Thread {} waits elsewhere instead.", to_text(witness.partner.thread.thread)),
                               witness.partner.location});
    return finding;
}

std::string bytes_of(const Witness& witness) {
    return format("{} of {}", byte_range(witness.value, witness.bytes), witness.memory);
}

// "the read on line 12", with the file where the two accesses are in different ones.
std::string access_at(bool writes, const std::optional<Frame>& location, const std::optional<Frame>& other) {
    const auto* access = writes ? "the write" : "the read";
    if (!location) return access;
    const bool is_same_file = other && other->file == location->file;
    return is_same_file
               ? format("{} on line {}", access, *location->line)
               : format("{} at {}:{}", access, location->file.substr(location->file.rfind('/') + 1), *location->line);
}

std::string race_fix(const Witness& witness, const Terms& terms) {
    const auto& partner = witness.partner;
    const auto first = access_at(partner.writes, partner.location, witness.location);
    const auto second = access_at(witness.writes, witness.location, partner.location);
    if (partner.is_unawaited_copy)
        return format(
            "Wait for the copy before {}, with __pipeline_wait_prior or cp.async.wait_group. Then call "
            "{}, if other threads read what it copied.",
            second, terms.barrier);
    if (partner.is_same_instruction && !partner.is_earlier_iteration)
        return "No barrier can help. Give each thread its own element, let one thread write, or use an atomic "
               "operation.";
    if (partner.thread.block != witness.thread.block)
        return format(
            "No {} orders two blocks. Write to another buffer than the one that is read, or split the "
            "kernel into two launches.",
            terms.barrier);
    return format("Put {} after {} and before {}{}, at a place that every thread of the block reaches.{}",
                  terms.barrier, first, second, partner.is_earlier_iteration ? " of the loop's next iteration" : "",
                  partner.is_same_warp && !terms.warp_barrier.empty()
                      ? format(" {} will do if only lanes of one warp share these bytes.", terms.warp_barrier)
                      : "");
}

Finding race(const Witness& witness, const Terms& terms) {
    const auto& partner = witness.partner;
    const bool is_same_block = partner.thread.block == witness.thread.block;
    const auto other = is_same_block ? "thread " + to_text(partner.thread.thread) : to_text(partner.thread);
    const auto* its_kind = partner.is_unawaited_copy ? "is still copying to"
                           : !partner.writes         ? "reads"
                           : witness.writes          ? "writes another value to"
                                                     : "writes";
    const auto* why = partner.is_unawaited_copy
                          ? "An asynchronous copy is done only when the thread that started it has waited for it."
                      : !is_same_block
                          ? "Blocks run in any order, and many at once. The result depends on which comes first."
                      : partner.is_same_warp
                          ? "The lanes of a warp need not run in step, and the compiler may reorder their accesses."
                          : "The result depends on which warp comes first.";
    auto finding =
        advised(witness.kind == Kind::shared_race ? rule::shared_race : rule::global_race,
                format("{} {} {} while {} {} {}", to_text(witness.thread), witness.writes ? "writes" : "reads",
                       bytes_of(witness), other, its_kind, witness.bytes == 1 ? "it" : "them"),
                why, race_fix(witness, terms));
    finding.related.push_back({format("Nothing orders it against this {} by {}.",
                                      partner.is_unawaited_copy ? "copy"
                                      : partner.writes          ? "write"
                                                                : "read",
                                      other),
                               partner.location});
    return finding;
}

Finding uninitialized_read(const Witness& witness, const Terms& terms) {
    auto finding =
        advised(rule::uninitialized_read,
                format("{} reads {}, which nothing has written", to_text(witness.thread), bytes_of(witness)),
                "Shared memory starts with whatever an earlier block left in it.",
                format("Write every element that is read, also in threads past the end of the data, and call "
                       "{} before the read.",
                       terms.barrier));
    finding.related.push_back({format("Here {} depends on the value.", witness.partner.use), witness.partner.location});
    return finding;
}

Finding unwritten_buffer_read(const Witness& witness, const Witnessed& seen) {
    auto finding =
        advised(rule::uninitialized_read,
                format("{} {} {}, which nothing has written", to_text(witness.thread),
                       witness.writes ? "atomically updates" : "reads", bytes_of(witness)),
                "A new buffer holds whatever was there before. That is often 0 in a small test, and not in a long run.",
                witness.other != 0         ? "Fill all that the kernel reads, or let it read only what was filled."
                : witness.buffer.is_tensor ? "Create it with zeros in place of empty, or write it before this launch."
                                           : "Write it before this launch, for example with cudaMemset or cudaMemcpy.");
    if (seen.size_is_count) {
        finding.notes.push_back(
            format("The size that was filled, {}, is also the number of elements, but each element has {} bytes. So a "
                   "sizeof seems to be missing.",
                   witness.other, witness.bytes));
        finding.fix = {
            format("Give the size in bytes, with sizeof: {}, not {}.", witness.other * witness.bytes, witness.other)};
    }
    if (!witness.writes)
        finding.related.push_back(
            {format("Here {} depends on the value.", witness.partner.use), witness.partner.location});
    return finding;
}

Finding too_few_programs(const Witness& witness) {
    return advised(rule::grid_too_small,
                   format("the grid has {} along axis {}, and the kernel's masks admit a part of one more",
                          counted(witness.other, "program"), static_cast<int>(witness.axis)),
                   format("That program would write to {}. This assumes that the launch is meant to cover every index "
                          "that its masks allow.",
                          witness.memory),
                   format("Round the grid up, with triton.cdiv: {}, not {}.", witness.value, witness.other));
}

Finding explained(const Witness& witness, const Witnessed& seen) {
    const auto& launch = seen.launch;
    const auto& terms = terms_of(seen.language);
    switch (witness.kind) {
        case Kind::index_overflow:
            return advised(rule::index_overflow,
                           format("in {}, a 32-bit index wraps: {} becomes {}", to_text(witness.thread), witness.value,
                                  witness.other),
                           format("The grid has {}, and the index is used in an address or a bounds check.",
                                  counted(saturating_product(launch.grid.volume(), launch.block.volume()), "thread")),
                           format("Widen it before the multiplication, as in {}.", terms.wide_index));
        case Kind::shared_overrun:
        case Kind::dynamic_shared_overrun:
            return shared_overrun(witness, terms);
        case Kind::shared_block_index:
            return advised(
                rule::shared_block_index,
                format("{} {}, where the first block has byte {}", kind(witness), witness.memory, witness.other),
                format("The address grows with blockIdx, as if {} were one array for the whole grid. Each block has "
                       "its own.",
                       witness.memory),
                "Index it by threadIdx alone. Blocks can share data only through global memory.");
        case Kind::buffer_overrun:
        case Kind::buffer_overrun_into_another:
        case Kind::variable_overrun:
        case Kind::padding_read:
            return witness.excess ? tensor_overrun(witness, seen) : buffer_overrun(witness, seen);
        case Kind::element_type:
            return wrong_element_type(witness, seen);
        case Kind::dense_walk:
        case Kind::walked_alike:
            return wrong_layout(witness, seen);
        case Kind::too_few_programs:
            return too_few_programs(witness);
        case Kind::misaligned_access:
            return misaligned_access(witness);
        case Kind::mask_lacks_caller:
        case Kind::mask_names_absent:
            return warp_mask(witness, terms);
        case Kind::shared_race:
        case Kind::global_race:
            return race(witness, terms);
        case Kind::uninitialized_read:
            return uninitialized_read(witness, terms);
        case Kind::unwritten_buffer_read:
            return unwritten_buffer_read(witness, seen);
        case Kind::divergent_barrier:
        case Kind::exit_before_barrier:
            return divergent_barrier(witness, terms);
        case Kind::grid_too_small:
            break;
    }
    return advised(rule::grid_too_small,
                   format("the grid has {} threads along {}, and the kernel's bounds check admits {}", witness.other,
                          letter(witness.axis), witness.value),
                   format("With one more block, {} would write to {}. This assumes that the launch is meant to cover "
                          "every index that its bounds check allows.",
                          to_text(witness.thread), witness.memory),
                   format("Round the number of blocks up, as in {}: {}, not {}.",
                          with_number(terms.rounded_up, launch.block[witness.axis]), launch.grid[witness.axis] + 1,
                          launch.grid[witness.axis]));
}

}  // namespace

Finding witness_finding(const Witness& witness, const Witnessed& seen) {
    auto finding = explained(witness, seen);
    if (!witness.is_certain) finding.severity = Severity::warning;
    if (const auto& array = witness.array; array && !contains_any(finding.message, {array->type_and_shape()}))
        finding.notes.push_back(format("The type of {} is {}.", array->label, array->type_and_shape()));
    finding.witness = {witness.location, witness.thread.block, witness.thread.thread};
    const auto [value, other] =
        std::pair{static_cast<std::uint64_t>(witness.value), static_cast<std::uint64_t>(witness.other)};
    const bool overruns = finding.rule == rule::shared_overrun.id || finding.rule == rule::buffer_overrun.id;
    if (overruns && witness.value >= 0)
        finding.measure = {witness.excess ? other + *witness.excess : value + witness.bytes, other, Unit::bytes};
    if (witness.leaves_work_undone()) finding.measure = {value, other, seen.is_triton() ? Unit::blocks : Unit::threads};
    return finding;
}

Finding undone_finding(const Undone& undone, const Witnessed& seen, bool is_exchanged) {
    const auto& witness = undone.witness;
    const auto given = seen.launch.grid;
    const bool is_triton = witness.kind == Kind::too_few_programs;
    auto finding = witness_finding(witness, seen);
    if (is_triton)
        finding.message = format("the grid has {} along axis {}, and the kernel's masks admit {}",
                                 counted(witness.other, "program"), static_cast<int>(witness.axis), witness.value);
    finding.notes.front() =
        format("The missing {} would have written to {}. Nothing else wrote those bytes before they were read.",
               is_triton ? "programs" : "threads", witness.memory);
    finding.fix = {format("Launch {} along {}, not {}.", counted(undone.blocks, is_triton ? "program" : "block"),
                          letter(witness.axis), given[witness.axis])};
    if (is_exchanged)
        finding.fix = {format("Exchange the grid's x and y: {}, not {}.", to_text(Dim3{given.y, given.x, given.z}),
                              to_text(given))};
    return finding;
}

std::optional<Finding> unused_dimension(const AxisUse& use, const Launch& launch, Language language) {
    if (use.has_other_identity || !use.stores) return std::nullopt;
    for (const bool of_grid : {true, false}) {
        for (const auto axis : axes) {
            const auto extent = (of_grid ? launch.grid : launch.block)[axis];
            if (extent == 1 || (of_grid ? use.reads_block(axis) : use.reads_thread(axis))) continue;
            const auto index =
                of_grid ? std::string{terms_of(language).block_index(axis)} : format("threadIdx.{}", letter(axis));
            auto finding = advised(
                rule::unused_dimension,
                format("{} {} along {} do the same work", extent, of_grid ? "blocks" : "threads", letter(axis)),
                format("Nothing that the kernel does depends on {}.", index),
                format("Use {} in the kernel, or make {}.{} 1.", index, of_grid ? "grid" : "block", letter(axis)));
            finding.measure = {extent, 1, of_grid ? Unit::blocks : Unit::threads};
            return finding;
        }
    }
    return std::nullopt;
}

}  // namespace launchcheck
