#include <doctest/doctest.h>

#include <filesystem>
#include <string>

#include "support/dumps.h"
#include "support/watched.h"

using namespace launchcheck::testing;

namespace {

std::string verdicts(const std::string& path, const Words& devices) {
    Words arguments{"inspect", path};
    for (const auto& device : devices) arguments = arguments + Words{"--device", device};
    auto answer = answer_of(arguments);
    std::string result;
    for (const auto& verdict : answer["files"][0]["devices"]) result += verdict["runs"].get<std::string>() + " ";
    return result;
}

}  // namespace

TEST_CASE("inspect lists each architecture's kernels, and filters them by name") {
    auto answer = answer_of({"inspect", image("limits.fatbin"), "--kernel", "registers80"});
    CHECK(answer["files"][0]["architectures"].size() == 4);
    REQUIRE(answer["kernels"].size() == 2);
    CHECK(answer["kernels"][1]["architecture"] == "sm_90");
    CHECK(answer["kernels"][1]["registers"] == 80);
    CHECK(answer["kernels"][1]["largest_block"] == 768);
    CHECK(answer_of({"inspect", image("limits.cubin"), "--kernel", "named::*<int>"})["kernels"].size() == 1);
    CHECK(answer_of({"inspect", image("limits.cubin"), "--kernel", "static1000"})["kernels"][0]["static_shared"] ==
          1000);
    CHECK(answer_of({"inspect", image("limits.cubin"), "--kernel", "absent"})["kernels"] == Json::array());
    CHECK(contains(execute({tool, "inspect", image("limits.cubin")}).out, "0        200       200  bounds200\n"));
}

TEST_CASE("inspect says where a file runs, and fails where it does not") {
    CHECK(verdicts(image("limits.fatbin"), {"t4", "sm_86", "h100-sxm", "12.0"}) == "no native native jit ");
    CHECK(verdicts(image("declared.cubin"), {"sm_90", "sm_100"}) == "native no ");
    CHECK(execute({tool, "inspect", "--device", "sm_86", image("limits.fatbin")}).status == 0);
    const auto refused = execute({tool, "inspect", image("limits.fatbin"), "--device", "t4", "--device", "sm_86"});
    CHECK(refused.status == 1);
    CHECK(contains(refused.out, "-gencode arch=compute_75,code=sm_75"));
}

TEST_CASE("the empty module that nvcc links in does not make a program run") {
    for (const auto& path : built_on_runtimes("other_gpu_")) CHECK(verdicts(path, {"sm_75", "sm_80"}) == "no native ");
}

TEST_CASE("every module must run, unless the file holds modules for different GPUs to pick among") {
    CHECK(verdicts(image("libobjects.a"), {"sm_70", "sm_75", "sm_80", "sm_90"}) == "no native native jit ");
    const auto overlapping = scratch_file(read_file(image("limits.fatbin")) + read_file(image("faults.fatbin")));
    CHECK(verdicts(overlapping, {"sm_75", "sm_80", "sm_90"}) == "no jit native ");
}

TEST_CASE("a GPU's driver must be new enough for the PTX") {
    const auto ptx = scratch_file(".version 9.2\n.target sm_80\n.entry e() { ret; }\n");
    CHECK(answer_of({"inspect", ptx, "--device", "0"}, {on_fake_driver})["findings"][0]["rule"] == "ptx-version");
}

TEST_CASE("inspect reads a core dump") {
    auto finding = answer_of({"inspect", scratch_file(core_dump(Warp::stopped_at_trap))})["findings"][0];
    CHECK(finding["message"] == "this kernel faulted: trap");
    CHECK(finding["kernel"] == "fault_by_trap");
    CHECK(finding["witness"]["thread"] == Json{5, 0, 0});
    check_location(finding["witness"]["location"], "programs/faults.cu", "by_trap");
}

TEST_CASE("run reports the core dumps that its program's driver leaves") {
    const auto folder = scratch_path();
    std::filesystem::create_directory(folder);
    const auto* script = R"sh(cp "$0" "${CUDA_COREDUMP_FILE/\%p/7}" && echo "$CUDA_COREDUMP_GENERATION_FLAGS")sh";
    const auto run = execute({"env", "-C", folder, tool, "run", "--faults", "dump", "bash", "-c", script,
                              scratch_file(core_dump(Warp::exited))});
    CHECK(run.status == 1);
    CHECK(contains(run.out, "skip_global_memory"));
    CHECK(!contains(run.out, "skip_abort"));
    CHECK(contains(run.err, "this kernel faulted: illegal address"));
    CHECK(std::filesystem::exists(folder + "/launchcheck-7.nvcudmp"));
}

TEST_CASE("a process that waited for the dump of its fault is not said to have hung") {
    const auto folder = scratch_path();
    std::filesystem::create_directory(folder);
    const auto* script = R"sh(cd "${CUDA_COREDUMP_FILE%/*}"; cp "$0" launchcheck-7.nvcudmp; touch x-{7,8}-1.last)sh";
    execute({"env", "-C", folder, tool, "run", "--faults", "dump", "--output-dir", "job", "bash", "-c", script,
             scratch_file(core_dump(Warp::exited))});
    CHECK(execute({"find", folder, "-name", "*.last", "-printf", "%f"}).out == "x-8-1.last");
}

TEST_CASE("a bad file is named, and the others are still answered") {
    for (const auto& whole :
         {read_file(image("limits.fatbin")), read_file(image("libobjects.a")), core_dump(Warp::exited)}) {
        check_refusal({tool, "inspect", scratch_file(whole.substr(0, whole.size() / 2))}, 2, "cut short");
    }
    const auto outcome = execute({tool, "inspect", "/nowhere", image("limits.cubin")});
    CHECK(outcome.status == 2);
    CHECK(contains(outcome.err, "/nowhere: No such file"));
    CHECK(contains(outcome.out, "bounds200"));
}
