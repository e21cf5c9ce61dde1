#pragma once

#include <string>

namespace launchcheck {

// The driver and the runtime share their numbers, but not their names.
struct CudaError {
    int code = 0;
    bool from_runtime = false;

    bool operator==(const CudaError&) const = default;
};

namespace error {
inline constexpr int invalid_value = 1;
inline constexpr int invalid_configuration = 9;
inline constexpr int launch_out_of_resources = 701;
inline constexpr int cooperative_launch_too_large = 720;
inline constexpr int not_supported = 801;
inline constexpr int invalid_cluster_size = 912;
}  // namespace error

// "CUDA_ERROR_INVALID_VALUE" or "cudaErrorInvalidValue".
std::string error_name(CudaError error);

// The name, with the text that CUDA prints for it.
std::string error_name_and_text(CudaError error);

// A fault on the GPU, which every later call in its context returns.
bool is_fatal(CudaError error);

}  // namespace launchcheck
