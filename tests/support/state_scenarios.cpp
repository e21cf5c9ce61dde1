#include <doctest/doctest.h>

#include <filesystem>
#include <string>

#include "support/scenarios.h"
#include "support/watched.h"

namespace launchcheck::testing {
namespace {

const std::string state_source = "programs/state_mistakes.cpp";
const std::string invalid_handle = "CUDA_ERROR_INVALID_HANDLE";

class Scenarios {
public:
    explicit Scenarios(const Words& environment) : environment_{environment} {}

    Watched run(const std::string& scenario) const { return watched_unchanged({path_, scenario}, environment_); }
    Json check(const Answer& answer) const { return check_answer(path_, state_source, answer, environment_).finding(); }

    void check_clean(const std::string& scenario) const {
        const auto outcome = run(scenario);
        INFO(scenario, "\n", outcome.err);
        CHECK(outcome.status == 0);
        CHECK(outcome.rules() == "");
        CHECK(outcome.summary()["blind_spots"].empty());
    }

    // The driver may crash on it.
    void check_reported_first(const std::string& scenario, const std::string& ending) const;

private:
    std::string path_ = program("state_mistakes");
    const Words& environment_;
};

void check_related(Json finding, const std::string& mark, std::size_t index = 0) {
    check_location(finding["related"][index]["location"], state_source, mark);
}

void Scenarios::check_reported_first(const std::string& scenario, const std::string& ending) const {
    const auto outcome = watched({path_, scenario}, environment_);
    INFO(outcome.err);
    REQUIRE(outcome.rules() == "stale-handle");
    CHECK(outcome.finding()["kernel"] == "plain");
    CHECK(!contains(outcome.err, "no launch failed"));
    check_location(outcome.finding()["location"], state_source, scenario);
    check_related(outcome.finding(), ending);
}

}  // namespace

void check_other_gpu(const std::string& path, const Words& environment) {
    // Under qemu, a script stands in the program's place.
    const auto file = std::filesystem::exists(path + ".aarch64") ? path + ".aarch64" : path;
    for (const auto& loading : {Words{}, Words{"CUDA_MODULE_LOADING=EAGER"}}) {
        INFO(path, loading.empty() ? " lazy" : " eager");
        CHECK(watched_unchanged({path, "unused"}, environment + loading).rules() == "");
        const auto run = watched_unchanged({path, "launch"}, environment + loading);
        INFO(run.err);
        REQUIRE(run.rules() == "no-kernel-image");
        CHECK(run.finding()["kernel"] == "scale(float*)");
        CHECK(run.finding()["library"] == file);
        CHECK(run.finding()["notes"][0] == "It holds machine code for sm_80, and no PTX.");
        check_location(run.finding()["location"], "programs/other_gpu.cu", "launch");
    }
}

void check_image_mistakes(const Words& environment) {
    const Scenarios scenarios{environment};
    auto none = scenarios.check({"no_image", "no-kernel-image", "", {}, {}, "CUDA_ERROR_NO_BINARY_FOR_GPU"});
    CHECK(none["library"] == image("limits_sm_80.cubin"));
    for (const auto* flag :
         {"-gencode arch=compute_90,code=sm_90", "90 to CMAKE_CUDA_ARCHITECTURES", "9.0 to TORCH_CUDA_ARCH_LIST"})
        CHECK(contains(none["fix"]["text"], flag));
    scenarios.check_clean("unused_image");

    auto newer =
        scenarios.check({"new_ptx", "ptx-version", "", {}, {}, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "load_ptx"});
    CHECK(contains(newer["message"], "needs PTX 9.9, and this driver compiles PTX up to "));
    auto other =
        scenarios.check({"ptx_for_newer_gpu", "no-kernel-image", "", {}, {}, "CUDA_ERROR_INVALID_PTX", "load_ptx"});
    CHECK(other["notes"][0] == "It holds no machine code, and PTX 8.8 for compute_121.");
    for (auto bad :
         {scenarios.check({"bad_ptx", "ptx-compile", "", {}, {}, "CUDA_ERROR_INVALID_PTX", "load_ptx"}),
          scenarios.check({"bad_ptx_without_context", "ptx-compile", "empty", {}, {}, "CUDA_ERROR_INVALID_PTX"})}) {
        CHECK(contains(bad["notes"][1], "line 4"));
        CHECK(contains(bad["notes"][1], "'nonsense'"));
    }
}

void check_handle_mistakes(const Words& environment) {
    const Scenarios scenarios{environment};
    scenarios.check({"never_initialised", "no-context", "", {}, {}, "CUDA_ERROR_NOT_INITIALIZED"});
    CHECK(contains(
        scenarios.check({"new_thread", "no-context", "plain", {}, {}, "CUDA_ERROR_INVALID_CONTEXT"})["notes"][1],
        "of GPU 0"));

    const auto other = scenarios.run("other_context");
    REQUIRE(other.rules() == "wrong-context wrong-context");
    CHECK(other.out == "0\n0\n400\n400\n");
    CHECK(contains(other.finding(0)["message"], "of GPU 0, but the current one is context 0x"));
    CHECK(contains(other.finding(1)["message"], "of GPU 0, but the stream to context 0x"));
    check_location(other.finding(0)["location"], state_source, "other_context");
    check_location(other.finding(1)["location"], state_source, "other_stream");
    check_related(other.finding(), "the_load");

    check_related(scenarios.check({"unloaded_module", "stale-handle", "plain", {}, {}, invalid_handle}), "the_unload");
    check_related(scenarios.check({"destroyed_context", "stale-handle", "plain", {}, {}, invalid_handle}),
                  "the_context_end");
    check_related(scenarios.check({"reset_device", "stale-handle", "plain", {}, {}, "CUDA_ERROR_CONTEXT_IS_DESTROYED"}),
                  "the_reset");
    scenarios.check_reported_first("destroyed_stream", "the_destruction");
    scenarios.check_reported_first("unloaded_library", "the_library_unload");
    scenarios.check_clean("reset_and_tearing_down");
    scenarios.check_clean("handles_come_back");

    auto forked = scenarios.check({"forked", "forked-process", "", {}, {}, "CUDA_ERROR_NOT_INITIALIZED"});
    CHECK(forked["count"] == 2);
    check_related(forked, "the_start");
    scenarios.check_clean("forked_and_tearing_down");
}

void check_argument_and_memory_mistakes(const Words& environment) {
    const Scenarios scenarios{environment};
    scenarios.check({"padded_buffer", "parameters", "mixed_parameters", 32, 26, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES",
                     "launch_packed"});
    scenarios.check({"arguments_twice", "parameters", "plain", {}, {}, invalid_value, "launch_packed"});
    scenarios.check({"no_arguments", "parameters", "plain", 0, 8, invalid_value});
    scenarios.check({"null_entry", "parameters", "plain", {}, {}, invalid_value});
    const auto short_buffer = scenarios.run("short_buffer");
    CHECK(short_buffer.out == "0\n0\n");
    REQUIRE(short_buffer.rules() == "parameters");
    CHECK(short_buffer.finding()["severity"] == "warning");
    CHECK(short_buffer.finding()["value"] == 24);

    scenarios.check({"huge_frame", "local-memory", "local523376", 523376, 523360, invalid_value});
    for (const std::string scenario : {"large_frame", "stack_limit"}) {
        const auto run = scenarios.run(scenario);
        INFO(run.err);
        REQUIRE(run.rules() == "local-memory");
        auto finding = run.finding();
        check_location(finding["location"], state_source, scenario);
        CHECK(finding["cuda_error"] == "CUDA_ERROR_OUT_OF_MEMORY");
        CHECK(contains(finding["notes"][0], "(262144 bytes + 928 of the driver's own) x "));
        const std::string fix = finding["fix"]["text"];
        const auto fits = std::stoi(fix.substr(fix.find_first_of("0123456789")));
        const auto tried = [&](int bytes) {
            return execute({program("state_mistakes"), "stack_limit"},
                           environment + Words{"STACK_BYTES=" + std::to_string(bytes)})
                .out;
        };
        CHECK(tried(fits) == "0\n");
        CHECK(tried(fits + 512) == "2\n");
    }

    const auto calls = scenarios.run("failed_calls");
    INFO(calls.err);
    CHECK(calls.status == 0);
    REQUIRE(calls.rules() == "failed-call failed-call failed-call failed-call");
    const Words marks{"long_copy", "host_set", "huge_allocation", "second_free"};
    for (std::size_t i = 0; i < marks.size(); ++i) check_location(calls.finding(i)["location"], state_source, marks[i]);
    CHECK(calls.finding(0)["notes"][0] == "64 bytes do not fit: the destination is at byte 8 of an allocation of 40.");
    CHECK(contains(calls.finding(1)["notes"][0], "is host memory"));
    CHECK(calls.finding(2)["severity"] == "note");
    CHECK(calls.finding(2)["value"] == 35184372088832);
    check_related(calls.finding(3), "first_free");
}

void check_graph_mistakes(const Words& environment) {
    const Scenarios scenarios{environment};
    const std::string unsupported = "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED";
    auto wait = scenarios.check({"wait_in_capture", "capture-invalidated", "", {}, {}, unsupported});
    CHECK(wait["message"] == "cuStreamSynchronize broke a stream capture");
    check_related(wait, "the_capture");
    scenarios.check({"allocation_in_capture", "capture-invalidated", "", {}, {}, unsupported});
    scenarios.check({"legacy_in_capture", "capture-invalidated", "", {}, {}, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT"});
    check_related(scenarios.check({"unwatched_in_capture",
                                   "capture-invalidated",
                                   "",
                                   {},
                                   {},
                                   "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED",
                                   "first_bad"}),
                  "last_good");
    const auto refusal = scenarios.run("refusal_in_capture");
    REQUIRE(refusal.rules() == "zero-dimension capture-invalidated");
    check_location(refusal.finding(1)["location"], state_source, "refusal_in_capture");

    const auto escape = scenarios.run("escape");
    CHECK(escape.status == 0);
    REQUIRE(escape.rules() == "capture-escape");
    CHECK(contains(escape.finding()["message"], "the legacy default stream"));
    check_location(escape.finding()["location"], state_source, "escape");
    check_related(escape.finding(), "the_capture");
    scenarios.check_clean("beside_capture");

    const auto freed = scenarios.run("freed_workspace");
    REQUIRE(freed.rules() == "graph-freed-memory");
    CHECK(freed.finding()["severity"] == "warning");
    CHECK(freed.finding()["kernel"] == "busy");
    CHECK(contains(freed.finding()["message"], "argument 0"));
    check_location(freed.finding()["location"], state_source, "freed_workspace");
    check_related(freed.finding(), "the_free");
    check_related(freed.finding(), "the_node", 1);
    scenarios.check_clean("workspace_comes_back");
    scenarios.check_clean("workspace_replaced");
}

}  // namespace launchcheck::testing
