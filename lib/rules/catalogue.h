// The rules that judge something other than a launch's numbers: a load, a handle, a graph, a fault or a call.

#pragma once

#include <array>
#include <string>
#include <utility>

#include "model/explained.h"
#include "model/finding.h"

namespace launchcheck {

namespace rule {
// clang-format off
inline constexpr RuleSummary no_kernel_image{"no-kernel-image", Severity::error,
    "The code that was asked for has no machine code for this GPU, and no PTX that can be compiled for it."};
inline constexpr RuleSummary ptx_version{"ptx-version", Severity::error,
    "There is no machine code for this GPU, and the PTX comes from a toolkit that is newer than the driver."};
inline constexpr RuleSummary ptx_compile{"ptx-compile", Severity::error,
    "The driver's compiler refused the PTX."};
inline constexpr RuleSummary no_context{"no-context", Severity::error,
    "The thread that launched has no current context, or the driver was never initialised."};
inline constexpr RuleSummary wrong_context{"wrong-context", Severity::error,
    "The function belongs to another context than the stream, or than the one that is current."};
inline constexpr RuleSummary stale_handle{"stale-handle", Severity::error,
    "The function is null or was unloaded, or the stream or the context was destroyed."};
inline constexpr RuleSummary forked_process{"forked-process", Severity::error,
    "The process was forked after its parent had initialised CUDA, so it cannot use CUDA."};
inline constexpr RuleSummary stale_error{"stale-error", Severity::warning,
    "An error that was read after a good launch had been left by an earlier call."};
inline constexpr RuleSummary capture_invalidated{"capture-invalidated", Severity::error,
    "A call broke a stream capture, so that it gives no graph."};
inline constexpr RuleSummary capture_escape{"capture-escape", Severity::warning,
    "A launch ran at once, outside the capture that its thread had open, so the graph lacks it."};
inline constexpr RuleSummary graph_freed_memory{"graph-freed-memory", Severity::warning,
    "A graph was replayed with a node whose argument points into memory that was freed since."};
inline constexpr RuleSummary kernel_fault{"kernel-fault", Severity::error,
    "A kernel faulted on the GPU. The call that returned the error is only the messenger."};
inline constexpr RuleSummary bad_pointer{"bad-pointer", Severity::error,
    "After a fault: a suspect was given a pointer that is null, freed, misaligned, or in memory that its GPU cannot reach."};
inline constexpr RuleSummary shared_overrun{"shared-overrun", Severity::error,
    "A thread accesses shared memory past a static array, or past the dynamic size that the launch gives."};
inline constexpr RuleSummary shared_block_index{"shared-block-index", Severity::warning,
    "The address of a write to shared memory grows with blockIdx, although each block has its own."};
inline constexpr RuleSummary buffer_overrun{"buffer-overrun", Severity::error,
    "A thread accesses memory outside the allocation that an argument points into."};
inline constexpr RuleSummary grid_too_small{"grid-too-small", Severity::warning,
    "The kernel's own bounds check admits threads that the grid lacks, by less than one block."};
inline constexpr RuleSummary index_overflow{"index-overflow", Severity::warning,
    "An index wraps at 32 bits within this grid, and goes on to an address or a bounds check."};
inline constexpr RuleSummary divergent_barrier{"divergent-barrier", Severity::warning,
    "Some threads of a block skip a barrier at which the others wait."};
inline constexpr RuleSummary unused_dimension{"unused-dimension", Severity::warning,
    "The launch extends along an axis whose index the kernel never uses, so the same work is repeated."};
inline constexpr RuleSummary unexplained_refusal{"unexplained-refusal", Severity::error,
    "CUDA refused a launch or a graph, and no other rule says why."};
inline constexpr RuleSummary failed_call{"failed-call", Severity::note,
    "A copy, a set, an allocation or a load failed. The program may well have handled that."};
// clang-format on
}  // namespace rule

inline constexpr std::array other_rules{
    rule::no_kernel_image,     rule::ptx_version,    rule::ptx_compile,        rule::no_context,
    rule::wrong_context,       rule::stale_handle,   rule::forked_process,     rule::stale_error,
    rule::capture_invalidated, rule::capture_escape, rule::graph_freed_memory, rule::kernel_fault,
    rule::bad_pointer,         rule::shared_overrun, rule::shared_block_index, rule::buffer_overrun,
    rule::grid_too_small,      rule::index_overflow, rule::divergent_barrier,  rule::unused_dimension,
    rule::unexplained_refusal, rule::failed_call};

inline Finding finding_of(const RuleSummary& rule, std::string message) {
    return {.rule = std::string{rule.id}, .severity = rule.severity, .message = std::move(message)};
}

}  // namespace launchcheck
