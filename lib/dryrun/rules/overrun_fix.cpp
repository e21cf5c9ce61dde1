#include "dryrun/rules/overrun_fix.h"

#include <vector>

#include "model/terms.h"
#include "model/text.h"

namespace launchcheck {
namespace {

// An index that is always 0 needs no check. Triton's users never see their threads.
std::vector<std::string> unchecked_indices(const BoundsCheck& check, const Witnessed& seen) {
    std::vector<std::string> names;
    for (const auto axis : axes) {
        if (check.unchecked.reads_block(axis) && seen.launch.grid[axis] > 1) {
            names.emplace_back(terms_of(seen.language).block_index(axis));
        } else if (check.unchecked.reads_thread(axis) && seen.launch.block[axis] > 1 && !seen.is_triton()) {
            names.push_back(format("threadIdx.{}", letter(axis)));
        }
    }
    return names;
}

std::string mask_fix(const Witness& witness, const Witnessed& seen) {
    const auto* call = witness.writes ? "tl.store" : "tl.load";
    const auto& check = seen.bounds_check;
    if (check && check->follows_loop)
        return format(
            "Look at the bound of the loop around this {}, since its address advances with each iteration. A count "
            "such as "
            "n // size + 1 is one too many where size divides n: use tl.cdiv.",
            call);
    if (check && !check->exists) return format("Give this {} a mask.", call);
    const auto* otherwise = "look at the sizes and strides that the kernel is given";
    if (const auto names = check ? unchecked_indices(*check, seen) : std::vector<std::string>{}; !names.empty())
        return format("Give this {} a mask that covers {} too, or {}.", call, listed(names), otherwise);
    return format("See that the mask of this {} covers each dimension. If it does, {}.", call, otherwise);
}

}  // namespace

std::string overrun_fix(const Witness& witness, const Witnessed& seen) {
    if (seen.is_triton()) return mask_fix(witness, seen);
    const auto& check = seen.bounds_check;
    if (!check) {
        return "Check the index against the size before the access. If there is such a check, look at the sizes, "
               "strides and types that the kernel is given.";
    }
    if (seen.size_is_count && check->exists && !witness.excess) {
        return format(
            "The allocation has {} bytes, and the kernel is told of as many elements. Multiply by {} where it is "
            "allocated. If that size is right, pass the count of elements instead.",
            witness.other, seen.element_type.empty() ? "an element's size" : format("sizeof({})", seen.element_type));
    }
    if (witness.value < 0) return "The index falls below 0. Check it against 0 before the access.";
    if (!check->exists)
        return "Check the index against the size before the access, or allocate for every thread of the grid.";
    if (const auto names = unchecked_indices(*check, seen); !names.empty()) {
        return format(
            "The address depends on {}, and the kernel's bounds check does not. Check that index too, or look at the "
            "sizes and strides that the kernel is given.",
            listed(names));
    }
    return "The kernel has a bounds check, but it lets this access through. Look for <= in place of <, an offset that "
           "is added after the check, or the wrong side of a matrix as its stride. Compare the sizes and strides that "
           "the kernel is given with the buffer's.";
}

}  // namespace launchcheck
