#include "errors/errors.h"

#include <cuda.h>
#include <doctest/doctest.h>
#include <driver_types.h>

#include <algorithm>
#include <ostream>
#include <sstream>

#include "support/command.h"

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

TEST_CASE("every code in the toolkit's headers has its name and a meaning") {
    std::istringstream headers{testing::read_file(CUDA_HEADERS "/cuda.h") +
                               testing::read_file(CUDA_HEADERS "/driver_types.h")};
    int codes = 0;
    for (std::string line; std::getline(headers, line);) {
        std::istringstream words{line};
        std::string name;
        std::string equals;
        int code = 0;
        if (!(words >> name >> equals >> code) || equals != "=") continue;
        if (!name.starts_with("CUDA_ERROR_") && !name.starts_with("cudaError")) continue;
        const auto* error = error_named(name);
        if (!error && CUDA_VERSION > 13050) continue;  // A later toolkit may add some.
        REQUIRE_MESSAGE(error, name);
        CHECK(error->code == code);
        CHECK((error->driver_name == name || error->runtime_name == name));
        CHECK(error->meaning.ends_with('.'));
        ++codes;
    }
    CHECK(codes > 200);
}

TEST_CASE("a number can have an old meaning, a new one, or both") {
    const auto names = [](int number) {
        std::string all;
        for (const auto* error : errors_numbered(number)) all.append(error->runtime_name).append(" ");
        return all;
    };
    CHECK(names(9) == "cudaErrorInvalidConfiguration ");
    CHECK(names(77) == "cudaErrorIllegalAddress ");
    CHECK(names(4) == "cudaErrorCudartUnloading cudaErrorLaunchFailure ");
    CHECK(names(555) == "");
}

TEST_CASE("a slip finds its name, and another word finds none") {
    const std::vector<std::string_view> names{"CUDA_ERROR_ILLEGAL_ADDRESS", "cudaErrorIllegalAddress", "block-threads"};
    CHECK(nearest_name("cudaErrorIlegalAdress", names) == names[1]);
    CHECK(nearest_name("CUDA_ERROR_ILEGAL_ADDRESS", names) == names[0]);
    CHECK(!nearest_name("sandwich", names));
}
