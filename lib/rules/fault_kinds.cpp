#include "rules/fault_kinds.h"

#include <algorithm>
#include <array>

namespace launchcheck {
namespace {

struct FaultKind {
    int code;
    std::string_view deed;
    std::string_view explanation;
};

constexpr auto kinds = std::to_array<FaultKind>({
    {error::illegal_address, "accessed an illegal address",
     "It read or wrote memory that it may not: through a bad pointer, or by an index past a buffer or past its shared "
     "memory."},
    {error::assertion, "failed an assert",
     "The GPU printed the assert's file, line and condition on stderr. In a framework, it usually means that an index "
     "or a class label is out of range."},
    {error::launch_failed, "trapped or failed",
     "This comes from __trap(), which libraries call where they would throw or abort. Older GPUs also report an access "
     "out of bounds in this way."},
    {error::misaligned_address, "accessed a misaligned address",
     "An address must be a multiple of the size of the access. Look for a pointer that was cast to a wider type, such "
     "as float4, at an odd offset."},
    {error::launch_timeout, "ran until the watchdog ended it",
     "A GPU that drives a display allows a kernel only a few seconds. Split the work into shorter launches, or look "
     "for a loop that never ends."},
    {error::illegal_instruction, "ran an illegal instruction",
     "Either a function pointer is bad, or an instruction was given operands that it refuses. From sm_90 on, an "
     "address far outside shared memory is such an operand."},
});

const FaultKind* kind_of(CudaError error) {
    const auto* found = std::ranges::find(kinds, error.code, &FaultKind::code);
    return found == kinds.end() ? nullptr : found;
}

}  // namespace

std::string fault_explanation(CudaError error) {
    const auto* kind = kind_of(error);
    return std::string{kind ? kind->explanation : error_meaning(error)};
}

std::string fault_deed(CudaError error) {
    const auto* kind = kind_of(error);
    return kind ? std::string{kind->deed} : "was ended by " + error_name(error);
}

}  // namespace launchcheck
