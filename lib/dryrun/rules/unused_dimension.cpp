// unused-dimension: the launch extends along an axis whose index the kernel never uses.

#include <optional>
#include <string>

#include "dryrun/rules/rules.h"

namespace launchcheck::ptx {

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

}  // namespace launchcheck::ptx
