// `device` and `probe`, and the forms of DEVICE.

#include <cuda.h>

#include <sstream>

#include "support/scenarios.h"
#include "support/watched.h"

using namespace launchcheck::testing;

namespace {

Json described(const std::string& device) { return answer_of({"device", device})["devices"][0]; }

std::string claims(std::initializer_list<std::pair<CUdevice_attribute, int>> values) {
    std::string setting = "FAKE_CUDA_CLAIMS=";
    for (const auto& [attribute, value] : values)
        setting += std::to_string(attribute) + "=" + std::to_string(value) + " ";
    return setting;
}

const std::string two_gpus =
    "Device 0: \"A\"\nCompute capability: 7.5\nMultiprocessors: 40\nDevice 1: \"B\"\nCompute capability: "
    "8.0\nMultiprocessors: 14\n";

}  // namespace

TEST_CASE("with no command it reports each GPU, and creates no context") {
    const auto outcome = execute({tool}, {on_fake_driver, "FAKE_CUDA_NO_CONTEXT=1"});
    CHECK(outcome.status == 0);
    for (const auto* part : {"Fake H100 (sm_90): compute capability 9.0", "the largest square is 32 x 32",
                             "232448 bytes", "524288 bytes *", "Newest PTX               9.0",
                             "  64    72    80    96   128   168   255", "1024   896   768   640   512   384   256"}) {
        CHECK_MESSAGE(occurrences(outcome.out, part) == 2, part, "\n", outcome.out);
    }
}

TEST_CASE("with no driver or no GPU it says which, and what still works") {
    check_refusal({tool}, 2, "no CUDA driver", {without_driver()});
    check_refusal({tool}, 2, "no GPU: the CUDA driver is installed", {on_fake_driver, "FAKE_CUDA_NO_GPU=1"});
    check_refusal({tool, "probe"}, 2, "give 'check' or 'device' a DEVICE such as sm_86", {without_driver()});
    check_refusal({tool, "device", "2"}, 2, "CUDA sees 2 GPUs", {on_fake_driver});
}

TEST_CASE("two devices give a table of only what differs") {
    const auto table = execute({tool, "device", "h100-sxm", "h100-pcie"}).out;
    CHECK(occurrences(table, "\n") == 3);
    CHECK(contains(table, "Multiprocessors (SMs)  132"));
}

TEST_CASE("a GPU newer than the table works from its live attributes") {
    const Words future{on_fake_driver, claims({{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 14},
                                               {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 2048}})};
    const auto device = answer_of({"device", "0"}, future)["devices"][0];
    CHECK(device["from_architecture"].empty());
    CHECK(!device.contains("parameter_bytes"));
    CHECK(answer_of({"check", "--device", "0", "--grid", "1", "--block", "64,32"}, future)["findings"].empty());
}

TEST_CASE("a saved profile reads back as it was") {
    for (const auto& command :
         {Words{"device"}, Words{"device", "t4", "1.0"}, Words{"probe", "--only", "block,local"}}) {
        const auto profile = answer_of(command, {on_fake_driver});
        CHECK(answer_of({"device", scratch_file(profile.dump())}) == profile);
    }
}

TEST_CASE("FILE:N picks one GPU of several") {
    const auto path = scratch_file(two_gpus);
    CHECK(described(path + ":1")["multiprocessors"] == 14);
    check_refusal({tool, "check", "--device", path, "--grid", "1", "--block", "1"}, 2,
                  path + ":0 (A) and " + path + ":1 (B)");
    check_refusal({tool, "device", path + ":2"}, 2, "has no GPU 2");
    CHECK(contains(execute({"sh", "-c", "cat " + path + " | " + tool + " device -"}).out, "GPU 1, B (sm_80)"));
}

TEST_CASE("a file that is no device gets one line") {
    check_refusal({tool, "device", scratch_file("hello\n")}, 2, "it has no compute capability");
    check_refusal({tool, "device", "/dev/zero"}, 2, "over the limit of 1 MiB");
    check_refusal({tool, "device", "/"}, 2, "it is a folder");
    check_refusal({tool, "device", "./none.json"}, 2, "No such file");
    check_refusal({tool, "device", "rtx-9999"}, 2, "or a product such as t4");
}

TEST_CASE("the probes find the fake GPU's limits, whatever it claims") {
    check_probes_find_hopper({on_fake_driver});
    check_probes_find_hopper(
        {on_fake_driver, claims({{CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 512},
                                 {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 1000},
                                 {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 65535},
                                 {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 2147483647},
                                 {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 232449}})});
}

TEST_CASE("a probe's profile holds what was found, in place of the claim") {
    const Words lying{on_fake_driver, claims({{CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 1000}})};
    CHECK(contains(execute({tool, "probe", "--only", "block"}, lying).out,
                   "the limit differs from the claim for block-z."));
    const auto profile = scratch_file(answer_of({"probe", "--only", "block-z"}, lying).dump());
    CHECK(answer_of({"check", "--device", profile, "--grid", "1", "--block", "1,1,65"})["findings"][0]["limit"] == 64);
}

TEST_CASE("success is no proof, and the search outlives a lost context and a crash") {
    const auto probes = answer_of({"probe", "--only", "block-x,block-z,shared-opt-in"},
                                  {on_fake_driver, "FAKE_CUDA_QUIRKS=1"})["devices"][0]["probes"];
    std::string found;
    for (const auto& probe : probes)
        found += probe["found"].dump() + " " + probe["past_limit"].get<std::string>() + "\n";
    CHECK(found ==
          "700 success, but the kernel left no proof\n20 the process crashed or hung\n100000 "
          "CUDA_ERROR_ILLEGAL_ADDRESS\n");
}

TEST_CASE("the probe of local memory leaves three quarters of free memory") {
    const auto local = answer_of({"probe", "--only", "local"}, {on_fake_driver})["devices"][0];
    CHECK(local["probes"][0]["found"] == 79168);  // 20 GiB over 132 x 2048 threads.
    CHECK(local["local_per_thread"] == 524288);
}

TEST_CASE("probe refuses what it cannot do") {
    check_refusal({tool, "probe", "--only", "blocks"}, 2, "there is no probe 'blocks'");
    check_refusal({tool, "probe", "--device", "t4"}, 2, "takes its index");
    check_refusal({tool, "probe"}, 2, "not even one thread runs", {on_fake_driver, "FAKE_CUDA_RESULT=0"});
}

TEST_CASE("each real listing gives its expected values" * doctest::test_suite("real_listings")) {
    const std::string folder = SHARED_FOLDER "/devices/listings/";
    std::istringstream table{read_file(folder + "expected.csv")};
    std::string row;
    if (!std::getline(table, row)) skip("it needs ../shared/devices");
    while (std::getline(table, row)) {
        const auto file = row.substr(0, row.find(','));
        const auto index = row.substr(file.size() + 1, 1);
        auto device = described(std::string{folder}.append(file).append(":").append(index));
        for (const auto& key : Json(device["from_architecture"])) device.erase(key.get<std::string>());
        auto values = Json{file,
                           index,
                           device["name"],
                           device["compute_capability"],
                           device["multiprocessors"],
                           device["max_threads_per_block"],
                           device["max_block"],
                           device["max_grid"],
                           device.value("shared_per_block", Json("")),
                           device["registers_per_block"]}
                          .dump();
        std::erase_if(values, [](char each) { return each == '[' || each == ']' || each == '"'; });
        CHECK(row.substr(0, values.size() + 1) == values + ",");
    }
    const auto swapped = answer_of(
        {"check", "--device", folder + "cc21-gt425m-plain.txt", "--grid", "512,1,1", "--block", "1,1024,1024"});
    CHECK(swapped["findings"][0]["rule"] == "swapped-grid-block");
}

TEST_CASE("the built-in h100-sxm is the recorded one") {
    const auto recorded = Json::parse(read_file(TEST_FILES "/data/h100/device.json"));
    const auto device = described("h100-sxm").flatten();
    CHECK(device["/name"] == recorded["name"]);
    const std::vector<std::pair<std::string, std::string>> names{
        {"/multiprocessors", "MULTIPROCESSOR_COUNT"},
        {"/max_threads_per_block", "MAX_THREADS_PER_BLOCK"},
        {"/max_block/0", "MAX_BLOCK_DIM_X"},
        {"/max_block/1", "MAX_BLOCK_DIM_Y"},
        {"/max_block/2", "MAX_BLOCK_DIM_Z"},
        {"/max_grid/0", "MAX_GRID_DIM_X"},
        {"/max_grid/1", "MAX_GRID_DIM_Y"},
        {"/max_grid/2", "MAX_GRID_DIM_Z"},
        {"/shared_per_block", "MAX_SHARED_MEMORY_PER_BLOCK"},
        {"/shared_per_block_opt_in", "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"},
        {"/shared_per_sm", "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"},
        {"/reserved_shared_per_block", "RESERVED_SHARED_MEMORY_PER_BLOCK"},
        {"/registers_per_block", "MAX_REGISTERS_PER_BLOCK"},
        {"/registers_per_sm", "MAX_REGISTERS_PER_MULTIPROCESSOR"},
        {"/max_threads_per_sm", "MAX_THREADS_PER_MULTIPROCESSOR"},
        {"/max_blocks_per_sm", "MAX_BLOCKS_PER_MULTIPROCESSOR"}};
    for (const auto& [ours, drivers] : names) CHECK(device.at(ours) == recorded["attributes"].at(drivers));
}
