// An instruction has 128 bits. The low 9 tell its kind, and the next 3 the form of its operands.

#include "binary/machine_code.h"

#include <algorithm>
#include <cstdint>

namespace launchcheck {
namespace {

bool is_any(std::uint16_t kind, std::initializer_list<std::uint16_t> kinds) {
    return std::ranges::find(kinds, kind) != kinds.end();
}

void note_special_register(std::uint8_t number, AxisUse& use) {
    constexpr std::uint8_t thread_x = 0x21;
    constexpr std::uint8_t block_x = 0x25;
    constexpr std::uint8_t rank_in_cluster = 0x88;  // From sm_90 on, it is part of every shared address.
    if (number >= thread_x && number < thread_x + 3) {
        use.read |= 1U << (number - thread_x);
    } else if (number >= block_x && number < block_x + 3) {
        use.read |= 1U << (3 + number - block_x);
    } else if (number != rank_in_cluster) {
        use.has_other_identity = true;
    }
}

}  // namespace

CodeTraits scan_instructions(Bytes code, ComputeCapability capability) {
    CodeTraits traits;
    AxisUse use;
    for (std::uint64_t at = 0; at < code.size(); at += 16) {
        const auto opcode = static_cast<std::uint16_t>(code.read<std::uint16_t>(at) & 0xfff);
        const auto kind = static_cast<std::uint16_t>(opcode & 0x1ff);
        if (opcode == 0x95c) traits.traps = true;                                    // BPT
        if (opcode == 0x82d) traits.starts_dependents = true;                        // PREEXIT
        if (is_any(kind, {0x184, 0x188, 0x18c})) traits.uses_dynamic_shared = true;  // LDS, STS, ATOMS
        if (is_any(kind, {0x185, 0x186})) use.stores = true;                         // ST, STG
        if (is_any(opcode, {0x919, 0x9c3})) note_special_register(code.read<std::uint8_t>(at + 9), use);  // S2R, S2UR
        const bool is_atomic = is_any(kind, {0x18a, 0x18b, 0x18c, 0x18d, 0x18e, 0x1a2, 0x1a3, 0x1a6, 0x1a8, 0x1a9});
        const bool calls_elsewhere = is_any(opcode, {0x343, 0x943, 0x344});   // CALL, but for one within this code.
        const bool asks_warp = is_any(opcode, {0x806, 0x886, 0x3a1, 0x82f});  // VOTE, VOTEU, MATCH, ELECT
        if (is_atomic || calls_elsewhere || asks_warp) use.has_other_identity = true;
    }
    if (capability >= ComputeCapability{7, 5} && capability.major <= 12) traits.axis_use = use;
    return traits;
}

}  // namespace launchcheck
