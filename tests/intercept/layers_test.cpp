// The real preloaded library, in real programs, on the fake driver.

#include "devices/stored_device.h"
#include "support/row_checks.h"
#include "support/scenarios.h"
#include "support/watched.h"

using namespace launchcheck::testing;

TEST_CASE("each mistake is explained under each static and shared runtime") {
    for (const auto* name : {"fake_static_12", "fake_shared_12", "fake_static_13", "fake_shared_13"}) {
        check_runtime_mistakes(program(name), {on_fake_driver});
    }
}

TEST_CASE("each of the driver's entry points is watched") { check_driver_mistakes({on_fake_driver}); }

TEST_CASE("code for another GPU is a finding once it is launched, under each runtime") {
    for (const std::string kind : {"static_12", "shared_12", "static_13", "shared_13"})
        check_other_gpu(program("other_gpu_" + kind), {on_fake_driver});
}

TEST_CASE("images that do not load are explained") { check_image_mistakes({on_fake_driver}); }
TEST_CASE("bad handles are explained") { check_handle_mistakes({on_fake_driver}); }
TEST_CASE("bad arguments, local memory and failed calls are explained") {
    check_argument_and_memory_mistakes({on_fake_driver});
}
TEST_CASE("broken captures and dangling graphs are explained") { check_graph_mistakes({on_fake_driver}); }

TEST_CASE("the launch that faulted is found among 200") {
    for (const auto& kind : fault_kinds) check_fault_is_named(kind, {on_fake_driver});
    check_fault_endings({on_fake_driver});
}

TEST_CASE("launches that are legal but wrong are found, and correct ones are left alone") {
    check_dry_run_cases_live({on_fake_driver});
}

TEST_CASE("memory stays flat over launches that nothing waits for") {
    const auto run = watched({program("process_habits"), "never_waits"}, {on_fake_driver});
    CHECK(run.summary()["launches"] == 10000000);
    CHECK(std::stoi(run.out) < 256);
}

TEST_CASE("memory of another GPU is evidence, unless there is peer access") {
    const auto run = watched({program("faults"), "other_gpu", "1", "eager"}, without_dry_runs + Words{on_fake_driver});
    CHECK(run.rules() == "bad-pointer kernel-fault");
    CHECK(contains(run.finding()["message"], "is memory of GPU 1, to which this GPU has no peer access"));
    const auto with_access =
        watched({program("faults"), "peer", "1", "eager"}, without_dry_runs + Words{on_fake_driver});
    CHECK(with_access.rules() == "kernel-fault");
    CHECK(!contains(with_access.err, "peer access"));
}

TEST_CASE("on a driver that cannot be asked for a kernel's name, the load hooks supply it") {
    const Words old{"LD_LIBRARY_PATH=" TEST_FILES "/fake/old_driver"};
    CHECK(watched({program("driver_mistakes"), "registers"}, old).finding()["kernel"] == "registers80");
    CHECK(watched({program("driver_mistakes"), "kernel_handle"}, old).finding()["kernel"] == "bounds200");
    CHECK(watched({program("driver_mistakes"), "captured"}, old).finding()["kernel"] == "registers80");
    CHECK(watched({program("state_mistakes"), "short_buffer"}, old).rules() == "parameters");
    CHECK(watched({program("faults"), "freed", "1", "eager"}, old + without_dry_runs).rules() ==
          "bad-pointer kernel-fault");
}

TEST_CASE("an import of dlsym that has no version is hooked too") {
    CHECK(watched({program("opens_libraries"), "unversioned"}, {on_fake_driver}).rules() == "block-threads");
}

TEST_CASE("two runtimes in one process each get their own calls") {
    const auto run = watched_unchanged({program("opens_libraries"), "two_runtimes"}, {on_fake_driver});
    CHECK(run.out == "9\n0\n1\n0\n");
    CHECK(run.summary()["launches"] == 2);
    CHECK(run.finding()["count"] == 2);
}

TEST_CASE("a launch that ends its function keeps its line, also if that is called through the PLT") {
    const auto run = watched({program("opens_libraries"), "tail_call"}, {on_fake_driver});
    check_location(run.finding()["location"], "programs/runtime_mistakes.cu", "unchecked");
}

TEST_CASE("a runtime that is unloaded and loaded again is found again") {
    const auto run = watched_unchanged({program("opens_libraries"), "reloaded"}, {on_fake_driver});
    CHECK(run.finding()["count"] == 2);
}

TEST_CASE("behind or before another wrapper, a launch is passed on and counted once") {
    const auto wrapper = program("libwrapper.so");
    const Words orders{library + ":" + wrapper, wrapper + ":" + library};
    for (const auto& order : orders) {
        const auto outcome = execute({program("process_habits"), "mistake"}, {on_fake_driver, "LD_PRELOAD=" + order});
        CHECK(outcome.out == "wrapped\n1\nwent on\n");
        CHECK(contains(outcome.err, "1 error in 1 launch."));
    }
}

TEST_CASE("a wrapper of the runtime's function still gets its call") {
    for (const auto* name : {"fake_shared_12", "fake_shared_13"}) {
        const auto run = watched_unchanged({program(name), "extended"},
                                           {on_fake_driver, "LD_PRELOAD=" + program("libruntime_wrapper.so")});
        CHECK(run.out.starts_with("wrapped\n"));
        REQUIRE(run.rules() == "block-dimension");
        check_location(run.finding()["location"], "programs/runtime_mistakes.cu", "extended");
    }
}

TEST_CASE("a CUPTI layer that stays shut is a blind spot") {
    const Words command{program("fake_static_12"), "product"};
    const auto off = watched(command, {on_fake_driver}, {"--cupti", "off"});
    CHECK(off.rules() == "");
    CHECK(contains(off.summary()["blind_spots"][0], "--cupti is off"));
    const auto missing = watched(command, {on_fake_driver}, {"--cupti-path", TEST_FILES "/images"});
    CHECK(contains(missing.summary()["blind_spots"][0], "could not be loaded from " TEST_FILES "/images"));
    // A runtime 13 needs no such layer.
    CHECK(watched({program("fake_static_13"), "product"}, {on_fake_driver}, {"--cupti", "off"})
              .summary()["blind_spots"]
              .empty());
}

TEST_CASE("--cupti-path takes the library or its folder") {
    for (const auto* path : {TEST_FILES "/fake/cupti", TEST_FILES "/fake/cupti/libcupti.so.13"}) {
        const auto run = watched({program("fake_static_12"), "product"}, {"LD_LIBRARY_PATH=" TEST_FILES "/fake/driver"},
                                 {"--cupti-path", path});
        CHECK(run.rules() == "block-threads");
    }
}

TEST_CASE("the program's own use of CUPTI comes first") {
    const auto run = watched({program("process_habits"), "own_cupti"}, {on_fake_driver}, {"--cupti", "on"});
    CHECK(run.out == "0\n");
    CHECK(contains(run.summary()["blind_spots"][0], "the program uses CUPTI itself"));
}

TEST_CASE("the driver is the judge") {
    const Words demo{program("demo")};
    SUBCASE("a predicted refusal that it accepts is only counted") {
        const auto run = watched(demo, {on_fake_driver, "FAKE_CUDA_RESULT=0"});
        CHECK(run.status == 0);
        CHECK(run.rules() == "");
        CHECK(run.summary()["mispredicted"] == 3);
    }
    SUBCASE("a refusal that no rule explains is shown") {
        const auto run = watched(demo, {on_fake_driver, "FAKE_CUDA_RESULT=1"});
        CHECK(run.rules() == "unexplained-refusal block-threads grid-dimension shared-opt-in");
    }
    SUBCASE("a fault that every later launch returns is shown once") {
        const auto run = watched(demo, {on_fake_driver, "FAKE_CUDA_RESULT=700"});
        CHECK(run.rules() == "kernel-fault");
        CHECK(run.finding()["count"] == 4);
        CHECK(contains(run.err, "messenger"));
    }
}

TEST_CASE("an opt-in on another GPU is pointed out") {
    const auto run = watched({program("process_habits"), "opt_in_on_other_device"}, {on_fake_driver});
    CHECK(run.finding()["device"] == "GPU 1, Fake H100 (sm_90)");
    CHECK(contains(run.err, "The kernel opted in on GPU 0"));
}

TEST_CASE("random launches are explained where the fake driver refuses them, and nowhere else") {
    const auto kernels = kernels_in(own_images);
    check_rules_against(launch_watched(random_rows(kernels, 10000, 1), own_images, {on_fake_driver}), kernels,
                        launchcheck::named_device("h100-sxm"));
}

TEST_CASE("the fake driver gives the real one's recorded verdicts") {
    const auto recorded = recorded_rows();
    const auto replayed = launch_watched(recorded, recorded_images, {on_fake_driver});
    for (std::size_t i = 0; i < recorded.size(); ++i) {
        INFO(print_rows({recorded[i], replayed[i]}));
        CHECK(replayed[i].result == recorded[i].result);
        CHECK(replayed[i].instantiate == recorded[i].instantiate);
        CHECK(replayed[i].opt_in_result == recorded[i].opt_in_result);
        if (recorded[i].blocks_per_sm && replayed[i].blocks_per_sm)
            CHECK(replayed[i].blocks_per_sm == recorded[i].blocks_per_sm);
    }
}
