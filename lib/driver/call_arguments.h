// The two ways in which the driver takes a launch's arguments.

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "driver/launch_call.h"
#include "model/arguments.h"
#include "model/facts.h"

namespace launchcheck {

struct PackedArguments {
    const char* bytes = nullptr;
    std::size_t size = 0;
};

// What `extra` holds, if it names a buffer.
inline std::optional<PackedArguments> packed_arguments(void* const* extra) {
    PackedArguments packed;
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
            packed.bytes = static_cast<const char*>(extra[1]);
        } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1]) {
            packed.size = *static_cast<const std::size_t*>(extra[1]);
        } else {
            break;
        }
    }
    return packed.bytes ? std::optional{packed} : std::nullopt;
}

// The driver takes a packed buffer that is too short.
[[gnu::always_inline]] inline bool gives_all_arguments(const LaunchCall& call, const Kernel& kernel) {
    if (!call.extra || !kernel.parameters) return true;
    const auto packed = packed_arguments(call.extra);
    return !packed || packed->size == parameter_bytes(*kernel.parameters);
}

inline Passing passing_of(const LaunchCall& call, const Kernel& kernel) {
    Passing passing{.in_list = call.values != nullptr};
    if (const auto packed = packed_arguments(call.extra)) passing.packed_bytes = packed->size;
    for (std::uint32_t i = 0;
         call.values && kernel.parameters && i < kernel.parameters->size() && !passing.null_in_list; ++i) {
        if (!call.values[i]) passing.null_in_list = i;
    }
    return passing;
}

// Lays out as many of the arguments as fit, and returns their size. Only for a call that the driver has accepted.
[[gnu::always_inline]] inline std::uint32_t copy_arguments(const LaunchCall& call, const Kernel& kernel,
                                                           std::span<char> room) {
    if (!kernel.parameters) return 0;
    if (!call.values) {
        const auto packed = packed_arguments(call.extra).value_or(PackedArguments{});
        return to_dimension(std::copy_n(packed.bytes, std::min(room.size(), packed.size), room.data()) - room.data());
    }
    const auto* value = call.values;
    std::uint32_t end = 0;
    for (const auto& [offset, length] : *kernel.parameters) {
        end = offset + length;
        if (end > room.size()) [[unlikely]] {
            if (offset < room.size()) std::memcpy(&room[offset], *value, room.size() - offset);
            return to_dimension(room.size());
        }
        // The usual sizes are copied with no call.
        if (length == 8) {
            std::memcpy(&room[offset], *value++, 8);
        } else if (length == 4) {
            std::memcpy(&room[offset], *value++, 4);
        } else {
            std::memcpy(&room[offset], *value++, length);
        }
    }
    return end;
}

// Up to 4 KiB of them, with zeros between them.
inline Arguments arguments_of(const LaunchCall& call, const Kernel& kernel) {
    constexpr std::uint64_t kept_bytes = 4096;
    Arguments arguments{kernel.parameters.value_or(std::vector<Parameter>{})};
    arguments.bytes.resize(std::min(parameter_bytes(arguments.layout), kept_bytes));
    arguments.bytes.resize(copy_arguments(call, kernel, arguments.bytes));
    return arguments;
}

}  // namespace launchcheck
