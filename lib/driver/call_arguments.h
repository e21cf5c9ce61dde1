// The two ways in which the driver takes a launch's arguments.

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "driver/launch_call.h"
#include "model/arguments.h"
#include "model/digest.h"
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
    return !packed || is_whole_buffer(packed->size, *kernel.parameters);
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

template <class Word>
[[gnu::always_inline]] inline void copy_word(char* to, const void* from, Digest* digest) {
    Word word{};
    std::memcpy(&word, from, sizeof word);
    std::memcpy(to, &word, sizeof word);
    if (digest) digest->add(word);
}

[[gnu::always_inline]] inline void copy_bytes(char* to, const void* from, std::size_t size, Digest* digest) {
    std::memcpy(to, from, size);
    if (digest) digest->add({static_cast<const char*>(from), size});
}

// Lays out as many of the arguments as fit, adds those to the digest, and returns their size. Only for a call that the
// driver has accepted.
[[gnu::always_inline]] inline std::uint32_t copy_arguments(const LaunchCall& call, const Kernel& kernel,
                                                           std::span<char> room, Digest* digest = nullptr) {
    if (!kernel.parameters) return 0;
    if (!call.values) {
        const auto packed = packed_arguments(call.extra);
        if (!packed) return 0;
        const auto size = std::min(room.size(), packed->size);
        copy_bytes(room.data(), packed->bytes, size, digest);
        return to_dimension(size);
    }
    const auto* value = call.values;
    std::uint32_t end = 0;
    for (const auto& [offset, length] : *kernel.parameters) {
        end = offset + length;
        if (end > room.size()) [[unlikely]] {
            if (offset < room.size()) copy_bytes(&room[offset], *value, room.size() - offset, digest);
            return to_dimension(room.size());
        }
        // The usual sizes are copied with no call.
        if (length == 8) {
            copy_word<std::uint64_t>(&room[offset], *value++, digest);
        } else if (length == 4) {
            copy_word<std::uint32_t>(&room[offset], *value++, digest);
        } else {
            copy_bytes(&room[offset], *value++, length, digest);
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
