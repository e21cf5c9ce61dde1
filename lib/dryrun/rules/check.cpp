#include "dryrun/rules/check.h"

#include <cstring>

namespace launchcheck::ptx {

bool RuleObserver::may_be_meant(const Access& access, unsigned lane) const {
    const auto& area = *access.area;
    const auto target = scene.find_allocation(area.base + access.offsets[lane]);
    if (!target) return false;
    if (!area.argument || (access.origins & origin::distance) != 0) return true;
    const auto argument_at = [&](std::size_t offset, std::uint8_t bits) {
        Bits value = 0;
        std::memcpy(&value, &scene.arguments[offset], bits / 8);
        return extended(value, {bits, true});
    };
    const auto pointer = argument_at(*area.argument, 64);
    // In CUDA C++ a whole vector may be one element, as a float4 is.
    const auto largest_element =
        access.bytes / (scene.program.is_triton ? scene.program.code[access.actor.instruction].elements : 1);
    for (const auto bits : {std::uint8_t{32}, std::uint8_t{64}}) {
        for (std::size_t offset = 0; offset + bits / 8 <= scene.arguments.size(); offset += bits / 8) {
            for (Bits element = 1; element <= largest_element; element *= 2) {
                if (target->holds(pointer + argument_at(offset, bits) * element)) return true;
            }
        }
    }
    return false;
}

}  // namespace launchcheck::ptx
