// CUDA's error codes, with their names, texts and meanings. codes.cpp has the table.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace launchcheck {

struct ErrorCode {
    int code;
    std::string_view driver_name;  // Either name is empty where only the other library has the code.
    std::string_view runtime_name;
    std::string_view cuda_text;  // What CUDA prints for it. Empty where we have not seen the text.
    std::string_view meaning;
    std::optional<int> old_code;  // The runtime's number for it up to CUDA 10.0, where that was another.
    bool fatal = false;

    std::string_view name() const { return driver_name.empty() ? runtime_name : driver_name; }
};

// Every code of CUDA 13.5.
std::span<const ErrorCode> error_codes();

const ErrorCode* find_error(int code);

// Decimal, or hexadecimal after 0x, and nothing else.
std::optional<int> parse_error_number(std::string_view typed);

// What a number means today, and then what it meant to the runtime up to CUDA 10.0 if that was something else.
std::vector<const ErrorCode*> errors_numbered(int number);

// A driver's or runtime's name in any letter case, with or without its prefix and underscores.
const ErrorCode* error_named(std::string_view name);

// The candidate that is the fewest slips of the keyboard away, unless even that is a different word.
std::optional<std::string_view> nearest_name(std::string_view typed, const std::vector<std::string_view>& candidates);

// The driver and the runtime share their numbers, but not their names.
struct CudaError {
    int code = 0;
    bool from_runtime = false;

    bool operator==(const CudaError&) const = default;
};

namespace error {
inline constexpr int invalid_value = 1;
inline constexpr int out_of_memory = 2;
inline constexpr int not_initialized = 3;
inline constexpr int deinitialized = 4;
inline constexpr int invalid_configuration = 9;
inline constexpr int invalid_pitch = 12;
inline constexpr int invalid_direction = 21;
inline constexpr int stub_library = 34;
inline constexpr int insufficient_driver = 35;
inline constexpr int no_device = 100;
inline constexpr int invalid_device = 101;
inline constexpr int invalid_context = 201;
inline constexpr int no_binary_for_gpu = 209;
inline constexpr int invalid_ptx = 218;
inline constexpr int unsupported_ptx_version = 222;
inline constexpr int invalid_handle = 400;
inline constexpr int not_ready = 600;
inline constexpr int illegal_address = 700;
inline constexpr int launch_out_of_resources = 701;
inline constexpr int launch_timeout = 702;
inline constexpr int context_is_destroyed = 709;
inline constexpr int assertion = 710;
inline constexpr int stack_error = 714;
inline constexpr int illegal_instruction = 715;
inline constexpr int misaligned_address = 716;
inline constexpr int invalid_address_space = 717;
inline constexpr int invalid_pc = 718;
inline constexpr int launch_failed = 719;
inline constexpr int cooperative_launch_too_large = 720;
inline constexpr int not_supported = 801;
inline constexpr int driver_mismatch = 803;
inline constexpr int no_forward_compatibility = 804;
inline constexpr int capture_unsupported = 900;
inline constexpr int capture_invalidated = 901;
inline constexpr int capture_implicit = 906;
inline constexpr int captured_event = 907;
inline constexpr int invalid_cluster_size = 912;
}  // namespace error

// "CUDA_ERROR_INVALID_VALUE" or "cudaErrorInvalidValue".
std::string error_name(CudaError error);

// The name, with the text that CUDA prints for it.
std::string error_name_and_text(CudaError error);

// A sentence on what it means. Empty for a code that we do not know.
std::string_view error_meaning(CudaError error);

inline bool is_capture_error(CudaError error) {
    return error.code >= error::capture_unsupported && error.code <= error::captured_event;
}

// A fault on the GPU, which every later call in its context returns.
bool is_fatal(CudaError error);

// Whether a bad address can be behind such a fault. From sm_90 on, one far outside shared memory is an illegal
// instruction.
bool is_bad_access(CudaError error);

}  // namespace launchcheck
