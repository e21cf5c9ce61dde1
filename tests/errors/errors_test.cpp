#include "errors/errors.h"

#include <cuda.h>
#include <doctest/doctest.h>
#include <driver_types.h>

#include <ostream>

using namespace launchcheck;

TEST_CASE("a code has the name of the library that returned it") {
    CHECK(error_name({CUDA_ERROR_INVALID_VALUE}) == "CUDA_ERROR_INVALID_VALUE");
    CHECK(error_name({cudaErrorInvalidValue, true}) == "cudaErrorInvalidValue");
    CHECK(error_name_and_text({cudaErrorInvalidConfiguration, true}) ==
          "cudaErrorInvalidConfiguration (\"invalid configuration argument\")");
    CHECK(error_name_and_text({123456}) == "error 123456");
}

TEST_CASE("our constants are the toolkit's") {
    CHECK(error::launch_out_of_resources == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    CHECK(error::cooperative_launch_too_large == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    CHECK(error::invalid_cluster_size == CUDA_ERROR_INVALID_CLUSTER_SIZE);
    CHECK(error::not_supported == CUDA_ERROR_NOT_SUPPORTED);
}

TEST_CASE("a fault is fatal and a refusal is not") {
    CHECK(is_fatal({CUDA_ERROR_ILLEGAL_ADDRESS}));
    CHECK(!is_fatal({CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES}));
}
