#include "rules/silent.h"

#include <cstdint>
#include <string>
#include <utility>

#include "model/text.h"
#include "rules/catalogue.h"

namespace launchcheck {
namespace {

using Kind = Witness::Kind;

std::string who(const ThreadId& id) { return text("thread {} of block {}", to_text(id.thread), to_text(id.block)); }

std::string deed(const Witness& witness) {
    return text("{} {} byte {} of", who(witness.thread), witness.writes ? "writes" : "reads", witness.value);
}

Finding with(const RuleSummary& rule, std::string message, std::string note, std::string fix) {
    auto finding = finding_of(rule, std::move(message));
    finding.notes.push_back(std::move(note));
    finding.fix = {std::move(fix)};
    return finding;
}

Finding shared_overrun(const Witness& witness) {
    const auto message = text("{} `{}`, which has {}", deed(witness), witness.memory, witness.other);
    const auto needed = witness.value + witness.bytes;
    if (witness.kind == Kind::shared_overrun || witness.value < 0) {
        return with(rule::shared_overrun, message, "Each block has its own shared memory, from byte 0 on.",
                    "Index it by threadIdx alone, and make it large enough for the block.");
    }
    const auto* why = witness.other == 0 ? "It is dynamic shared memory, and the launch gives none."
                      : witness.other * witness.bytes >= needed
                          ? "It is dynamic shared memory, and the launch's size looks like a count of elements."
                          : "It is dynamic shared memory, whose size the launch gives.";
    return with(rule::shared_overrun, message, why,
                text("Pass its size in bytes as the third value in <<<>>>. This thread needs {}.", needed));
}

Finding buffer_overrun(const Witness& witness) {
    const bool is_certain = witness.kind == Kind::buffer_overrun;
    auto finding =
        with(rule::buffer_overrun,
             text("{} the allocation of {}, which has {}", deed(witness), witness.memory, witness.other),
             is_certain ? "That address lies in no allocation. The GPU faults only if it is far enough out."
                        : "That address lies in another allocation.",
             "Check the index against the size before the access, or allocate for every thread of the grid.");
    if (!is_certain) finding.severity = Severity::warning;
    return finding;
}

Finding divergent_barrier(const Witness& witness) {
    const bool exits = witness.kind == Kind::exit_before_barrier;
    auto finding =
        with(rule::divergent_barrier,
             text("{} {} a barrier at which thread {} waits", who(witness.thread), exits ? "exits before" : "skips",
                  to_text(witness.other_thread)),
             exits ? "GPUs count a thread that has exited as arrived, but the language does not promise it."
                   : "It goes on to access memory, with nothing to order that against the rest of its block.",
             "Move __syncthreads() out of the condition, so that every thread of the block comes to it.");
    if (exits) finding.severity = Severity::note;
    return finding;
}

Finding explained(const Witness& witness, const Launch& launch) {
    switch (witness.kind) {
        case Kind::index_overflow:
            return with(
                rule::index_overflow,
                text("in {}, a 32-bit index wraps: {} becomes {}", who(witness.thread), witness.value, witness.other),
                text("The grid has {}, and the index goes on to an address or a bounds check.",
                     counted(saturating_product(launch.grid.volume(), launch.block.volume()), "thread")),
                "Widen it before the multiplication, as in (size_t)blockIdx.x * blockDim.x + threadIdx.x.");
        case Kind::shared_overrun:
        case Kind::dynamic_shared_overrun:
            return shared_overrun(witness);
        case Kind::shared_block_index:
            return with(
                rule::shared_block_index,
                text("{} `{}`, where the first block has byte {}", deed(witness), witness.memory, witness.other),
                text("The address grows with blockIdx, as if `{}` were one array for the whole grid. Each block has "
                     "its own.",
                     witness.memory),
                "Index it by threadIdx alone. Blocks can share data only through global memory.");
        case Kind::buffer_overrun:
        case Kind::buffer_overrun_into_another:
            return buffer_overrun(witness);
        case Kind::divergent_barrier:
        case Kind::exit_before_barrier:
            return divergent_barrier(witness);
        case Kind::grid_too_small:
            break;
    }
    return with(rule::grid_too_small,
                text("the grid has {} threads along {}, and the kernel's bounds check admits {}", witness.other,
                     letter(witness.axis), witness.value),
                text("With one more block, {} would write through {}. This assumes that all that the check admits is "
                     "meant to be done by this launch.",
                     who(witness.thread), witness.memory),
                text("Round the number of blocks up, as in (n + {1} - 1) / {1}: {0}, not {2}.",
                     launch.grid[witness.axis] + 1, launch.block[witness.axis], launch.grid[witness.axis]));
}

}  // namespace

Finding witness_finding(const Witness& witness, const Launch& launch) {
    auto finding = explained(witness, launch);
    finding.witness = {witness.location, witness.thread.block, witness.thread.thread};
    const auto [value, other] =
        std::pair{static_cast<std::uint64_t>(witness.value), static_cast<std::uint64_t>(witness.other)};
    const bool overruns = finding.rule == rule::shared_overrun.id || finding.rule == rule::buffer_overrun.id;
    if (overruns && witness.value >= 0) finding.measure = {value + witness.bytes, other, Unit::bytes};
    if (witness.kind == Kind::grid_too_small) finding.measure = {value, other, Unit::threads};
    return finding;
}

std::optional<Finding> unused_dimension(const AxisUse& use, const Launch& launch) {
    if (use.has_other_identity || !use.stores) return std::nullopt;
    for (const bool of_grid : {true, false}) {
        for (const auto axis : axes) {
            const auto extent = (of_grid ? launch.grid : launch.block)[axis];
            if (extent == 1 || (of_grid ? use.reads_block(axis) : use.reads_thread(axis))) continue;
            const auto index = text("{}.{}", of_grid ? "blockIdx" : "threadIdx", letter(axis));
            auto finding =
                with(rule::unused_dimension,
                     text("{} {} along {} do the same work", extent, of_grid ? "blocks" : "threads", letter(axis)),
                     text("Nothing that the kernel does depends on {}.", index),
                     text("Use {} in the kernel, or make {}.{} 1.", index, of_grid ? "grid" : "block", letter(axis)));
            finding.measure = {extent, 1, of_grid ? Unit::blocks : Unit::threads};
            return finding;
        }
    }
    return std::nullopt;
}

}  // namespace launchcheck
