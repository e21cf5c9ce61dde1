#include "support/scenarios.h"

#include <csignal>

#include "support/watched.h"

namespace launchcheck::testing {
namespace {

const std::string multiply = "multiply(float const*, float const*, float*, int)";
const std::string file_local = "file_local(int)";

}  // namespace

void check_runtime_mistakes(const std::string& path, const Words& environment) {
    const std::string source = "programs/runtime_mistakes.cu";
    const auto check = [&](const Answer& answer) { return check_answer(path, source, answer, environment); };
    const auto name = path.substr(path.rfind('/'));
    const bool is_old = !contains(name, "_13");
    const bool is_shared = contains(name, "shared");
    const bool sees_runtime = is_shared || is_old;  // CUPTI is open for an old one.
    const std::string bad_shape = is_old ? "cudaErrorInvalidConfiguration" : invalid_value;
    INFO(path);

    const auto healthy = watched_unchanged({path, "healthy"}, environment);
    CHECK(healthy.status == 0);
    CHECK(healthy.err == "dry run: followed 1 of your 1 kernel to the end.\nlaunchcheck: no errors in 3 launches.\n");

    const auto product = check({"product", "block-threads", multiply, 1056, 1024, bad_shape});
    CHECK(product.summary()["launches"] == 1);
    CHECK(product.finding()["fix"]["launch"] ==
          Json::parse(R"({"grid": [2, 1, 1], "block": [32, 32, 1], "shared": 0})"));

    const auto swapped =
        check({"swapped", "swapped-grid-block block-dimension block-threads", multiply, 1048576, 1024, bad_shape});
    CHECK(swapped.finding()["fix"]["launch"] ==
          Json::parse(R"({"grid": [1, 1024, 1024], "block": [512, 1, 1], "shared": 0})"));

    check({"off_by_one", "grid-dimension", file_local, 65536, 65535, bad_shape});
    const auto unchecked = check({"unchecked", "block-threads", multiply, 262144, 1024, bad_shape});
    CHECK(contains(unchecked.err, "The program exited with 0, although 1 launch never ran."));
    const auto division = watched_unchanged({path, "integer_division"}, environment);
    CHECK(division.rules() == (sees_runtime ? "zero-dimension stale-error" : "zero-dimension"));
    CHECK(division.finding()["cuda_error"] == bad_shape);
    check_location(division.finding()["location"], source, "integer_division");
    if (sees_runtime) check_location(division.finding(1)["related"][0]["location"], source, "integer_division");
    CHECK(contains(division.finding()["notes"][0], "integer division"));
    CHECK(division.summary()["launches"] == 2);

    check({"bounds", "launch-bounds", "void tiles::transpose<float, 16>(float*)", 512, 256, invalid_value});
    CHECK(check({"repeated", "block-threads", file_local, 1025, 1024, bad_shape}).finding()["count"] == 10);
    check({"wrong_diagnosis", "block-threads", multiply, 2048, 1024, bad_shape});
    check({"extended", "block-dimension", file_local, 65, 64, bad_shape});

    CHECK(check({"no_opt_in", "shared-opt-in", file_local, 60000, 49152, invalid_value})
              .finding()["fix"]["max_dynamic_shared"] == 60000);
    const auto lowered = check({"lowered", "shared-opt-in", file_local, 3072, 2048, invalid_value});
    CHECK(lowered.finding()["related"][0]["text"] == "Another thread lowered the limit from 3072 to 2048.");
    check_location(lowered.finding()["related"][0]["location"], source, "the_lowering");

    // These limits depend on the GPU.
    const auto failed = watched_unchanged({path, "failed_opt_in"}, environment);
    CHECK(failed.rules() == "shared-limit");
    check_location(failed.finding()["related"][0]["location"], source, "the_opt_in");
    const auto cooperative = watched_unchanged({path, "cooperative"}, environment);
    CHECK(cooperative.rules() == "cooperative-grid");
    CHECK(cooperative.finding()["fix"]["launch"]["grid"][0] == cooperative.finding()["limit"]);
    check_location(cooperative.finding()["location"], source, "cooperative");

    // Only a runtime layer sees the size before it is cut, and for a static runtime 13 that opens only on request.
    const auto truncated =
        watched({path, "truncated"}, environment, {"--cupti", is_old || sees_runtime ? "auto" : "on"});
    CHECK(truncated.status == 0);
    CHECK(truncated.rules() == "shared-truncated");
    CHECK(truncated.finding()["severity"] == "warning");
    CHECK(truncated.finding()["value"] == 4294968320);
    check_location(truncated.finding()["location"], source, "truncated");

    const auto forked = check({"forked", "forked-process", "", {}, {}, "CUDA_ERROR_NOT_INITIALIZED"});
    check_location(forked.finding()["related"][0]["location"], source, "the_check");

    const auto copy = watched_unchanged({path, "long_copy"}, environment);
    CHECK(copy.status == 0);
    CHECK(copy.rules() == (sees_runtime ? "failed-call failed-call" : "failed-call"));
    CHECK(copy.finding()["notes"][0] == "100 bytes do not fit: the destination is at byte 0 of an allocation of 25.");
    CHECK(copy.finding()["severity"] == "warning");
    check_location(copy.finding()["location"], source, "long_copy");
    if (sees_runtime) check_location(copy.finding(1)["location"], source, "bad_direction");

    CHECK(watched_unchanged({path, "error_handled"}, environment).rules() == "");
    for (const std::string scenario : {"stale_query", "stale_lookup"}) {
        const auto stale = watched_unchanged({path, scenario}, environment);
        CHECK(stale.rules() == (sees_runtime ? "stale-error" : ""));
        if (!sees_runtime) continue;
        const auto left = stale.finding()["related"][0];
        CHECK(stale.finding()["severity"] == "warning");
        CHECK(stale.finding()["kernel"] == file_local);
        check_location(stale.finding()["location"], source, scenario);
        check_location(left["location"], source,
                       scenario == "stale_query"             ? "the_query"
                       : contains(left["text"], "ByVersion") ? "the_lookup_by_version"
                                                             : "the_lookup");
    }

    const auto crashed = watched({path, "stack_overflow"}, environment);
    CHECK(crashed.status == 128 + SIGSEGV);
    CHECK(crashed.verdict() ==
          "launchcheck: no errors in 1 launch. The program died in host code by SIGSEGV, and no launch failed.\n");
}

void check_driver_mistakes(const Words& environment) {
    const auto path = program("driver_mistakes");
    const std::string source = "programs/driver_mistakes.cpp";
    const auto check = [&](const Answer& answer) { return check_answer(path, source, answer, environment); };
    const std::string resources = "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES";

    check_answer(program("opens_libraries"), "programs/opens_libraries.cpp",
                 {"product", "block-threads", "add", 1056, 1024, invalid_value}, environment);

    const auto all = watched_unchanged({path, "entry_points"}, environment);
    CHECK(all.summary()["launches"] == 12);
    CHECK(all.rules() == "block-threads block-threads block-threads");
    CHECK(all.finding(0)["count"] == 6);
    CHECK(all.finding(1)["launch"]["cooperative"] == true);

    check({"registers", "registers", "registers80", 800, 768, resources});
    check({"kernel_handle", "launch-bounds", "bounds200", 201, 200, invalid_value});
    check({"required_block", "required-block", "required32x4", 128, 128, invalid_value});
    check({"loaded_from_file", "required-block", "required32x4", 64, 128, invalid_value});
    check({"no_context", "no-context", "plain", {}, {}, "CUDA_ERROR_INVALID_CONTEXT"});
    CHECK(watched_unchanged({path, "null_function"}, environment).rules() == "stale-handle unexplained-refusal");
    const auto enumerated = watched_unchanged({path, "enumerated"}, environment).rules();
    for (const auto* rule : {"required-block", "launch-bounds", "cluster-missing"})
        CHECK(occurrences(enumerated, rule) == 1);

    const auto overridden = check({"overridden_opt_in", "shared-opt-in", "plain", 60000, 1000, invalid_value});
    check_location(overridden.finding()["related"][0]["location"], source, "the_override");

    CHECK(check({"node_added", "zero-dimension", "plain", 0, 1, invalid_value}).summary()["graph_nodes"] == 1);
    check({"node_added_as_in_11", "grid-dimension", "plain", 70000, 65535, invalid_value});
    check({"generic_node", "launch-bounds", "bounds200", 256, 200, invalid_value});
    check({"node_updated", "shared-opt-in", "plain", 50000, 49152, invalid_value});
    check({"node_attribute", "cluster-grid", "plain", 3, 2, "CUDA_ERROR_INVALID_CLUSTER_SIZE"});
    CHECK(check({"executable_updated", "registers", "registers80", 1024, 768, resources}).summary()["graph_replays"] ==
          1);
    check({"whole_graph_updated", "registers", "registers80", 800, 768, resources, "add_node"});
    for (const auto& run : {check({"child_graph", "registers", "registers80", 800, 768, resources, "add_node"}),
                            check({"captured", "registers", "registers80", 800, 768, resources})}) {
        check_location(run.finding()["related"][0]["location"], source, "instantiate");
    }
    CHECK(watched_unchanged({path, "node_mended"}, environment).verdict() ==
          "launchcheck: no errors in 0 launches, 2 graph nodes and 1 graph replay.\n");
}

void check_probes_find_hopper(const Words& environment) {
    const auto device = answer_of({"probe"}, environment)["devices"][0];
    Json exact;
    for (const auto& probe : device["probes"]) {
        if (probe.contains("past_limit")) exact[probe["name"].get<std::string>()] = probe.value("found", 0);
        if (probe["name"] == "local") CHECK(probe["found"] > 16384);
    }
    exact.erase("local");
    CHECK(exact["cooperative"] == 32 * device["multiprocessors"].get<int>());
    exact.erase("cooperative");
    CHECK(exact == Json::parse(R"({
        "threads": 1024, "block-x": 1024, "block-y": 1024, "block-z": 64,
        "grid-x": 2147483647, "grid-y": 65535, "grid-z": 65535,
        "shared-static": 232448, "shared-default": 49152, "shared-opt-in": 232448,
        "registers-64": 1024, "registers-65": 896, "registers-80": 768, "registers-96": 640,
        "registers-104": 512, "registers-136": 384, "registers-200": 256,
        "parameters": 32764, "cluster-portable": 8, "cluster-non-portable": 16})"));
}

}  // namespace launchcheck::testing
