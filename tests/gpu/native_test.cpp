#include "devices/device_name.h"
#include "support/row_checks.h"
#include "support/scenarios.h"
#include "support/watched.h"

using namespace launchcheck::testing;

namespace {

// Returns its number of multiprocessors.
std::uint32_t require_sm_90() {
    if (!has_gpu()) skip("there is no GPU");
    const auto outcome = execute({tool, "check", "--device", "0", "--grid", "0", "--block", "1", "--format", "json"});
    const auto report = Json::parse(outcome.out);
    if (!contains(report["findings"][0]["device"], "(sm_90)")) skip("its kernels and answers are for an sm_90 GPU");
    return report["occupancy"]["blocks_per_device"].get<std::uint32_t>() /
           report["occupancy"]["blocks_per_sm"].get<std::uint32_t>();
}

}  // namespace

TEST_SUITE("runtimes") {
    TEST_CASE("each mistake is explained under each static and shared runtime") {
        if (!has_gpu()) skip("there is no GPU");
        for (const auto& path : built_on_runtimes("mistakes_")) {
            MESSAGE(path);
            check_runtime_mistakes(path, {});
        }
    }

    TEST_CASE("a launch inside Thrust is placed on the line that called Thrust") {
        const auto run = watched_unchanged({program("through_thrust")});
        REQUIRE(run.findings().size() == 1);
        check_location(run.finding()["location"], "programs/through_thrust.cu", "thrust");
    }
}

TEST_CASE("each of the driver's entry points is watched" * doctest::test_suite("driver")) {
    require_sm_90();
    check_driver_mistakes({});
}

TEST_CASE("the rules and the driver agree on random launches" * doctest::test_suite("random_launches")) {
    auto device = launchcheck::named_device("sm_90");
    device.multiprocessors = require_sm_90();
    const auto kernels = kernels_in(own_images);
    check_rules_against(launch_watched(random_rows(kernels, 100000, 2), own_images, {}), kernels, device);
}

TEST_CASE("the probes find the limits of an sm_90 GPU" * doctest::test_suite("probes")) {
    require_sm_90();
    check_probes_find_hopper({});
    check_refusal({tool, "device"}, 2, "no GPU", {"CUDA_VISIBLE_DEVICES="});
}
