#include <csignal>
#include <filesystem>

#include "support/scenarios.h"
#include "support/watched.h"

using namespace launchcheck::testing;

namespace {

const Words check{tool, "check", "--device", "h100-sxm"};
const Words run{tool, "run"};
const Words demo{program("demo")};

Json checked(const Words& options) { return answer_of(Words{"check", "--device", "h100-sxm"} + options); }

}  // namespace

TEST_CASE("check: a launch that fits exits with 0, and shows what limits its occupancy") {
    const auto outcome =
        execute(check + Words{"--grid", "64", "--block", "256", "--registers", "80", "--static-shared", "1K"});
    CHECK(outcome.status == 0);
    CHECK(outcome.out.starts_with("occupancy: 3 blocks per SM, 24 of 64 warps (37%), limited by registers\n"));
    CHECK(contains(outcome.out, "396 blocks can run at once on 132 SMs."));
    CHECK(contains(outcome.out, "its own 1024 bytes of shared memory, and may have 49152, or 232448 after an opt-in"));
}

TEST_CASE("check: a refused launch exits with 1, with the driver's code on each finding") {
    const Words launch{"--grid", "3", "--block", "1024", "--cluster", "2", "--registers", "80"};
    CHECK(execute(check + launch).status == 1);
    CHECK(execute(check + launch + Words{"--fail-on", "never"}).status == 0);
    const auto findings = checked(launch)["findings"];
    REQUIRE(findings.size() == 2);
    for (const auto& finding : findings) CHECK(finding["cuda_error"] == "CUDA_ERROR_INVALID_CLUSTER_SIZE");
}

TEST_CASE("check: the kernel can come from a binary") {
    auto report =
        checked({"--grid", "1", "--block", "800", "--binary", image("limits.fatbin"), "--kernel", "registers80"});
    CHECK(report["findings"][0]["rule"] == "registers");
    CHECK(report["summary"]["blind_spots"].empty());
}

TEST_CASE("check: opt-ins, and the number of SMs") {
    const Words large{"--grid", "1", "--block", "1", "--shared", "64K", "--max-dynamic-shared"};
    CHECK(checked(large + Words{"65536"})["findings"].empty());
    CHECK(contains(checked(large + Words{"300000"})["findings"][0]["related"][0]["text"],
                   "An opt-in to 300000 bytes failed"));
    CHECK(checked({"--grid", "16", "--block", "1", "--cluster", "16", "--non-portable-cluster"})["findings"].empty());
    CHECK(checked({"--grid", "128", "--block", "1024", "--registers", "64", "--cooperative", "--sms",
                   "80"})["findings"][0]["limit"] == 80);
}

TEST_CASE("check: a size can be typed in several ways") {
    for (const auto* block : {"33,32", "33x32", "(33, 32, 1)", "[33, 32, 1]", " 33 x 32 "}) {
        CHECK(checked({"--grid", "1", "--block", block})["findings"][0]["value"] == 1056);
    }
}

TEST_CASE("check: a GPU of this machine") {
    const auto outcome = execute({tool, "check", "--device", "1", "--grid", "0", "--block", "1"}, {on_fake_driver});
    CHECK(contains(outcome.out, "on GPU 1, Fake H100 (sm_90)"));
}

TEST_CASE("bad usage gets one line and exits with 2") {
    const auto launch = check + Words{"--grid", "1", "--block", "1"};
    check_refusal({tool, "python", "my train.py", "--lr=0.1", "it's"}, 2,
                  R"(type: launchcheck run python 'my train.py' --lr=0.1 'it'\''s')");
    check_refusal({tool, "rm"}, 2, "type: launchcheck run rm");
    check_refusal({tool, "inpsect", "app"}, 2, "'inpsect' is no command; the nearest is 'inspect'");
    check_refusal(check + Words{"--grid", "1"}, 2, "--block is required");
    for (const auto* block : {"", "-1", "a", "1,", "1,2,3,4", "1.5", "1,024"}) {
        check_refusal(check + Words{"--grid", "1", "--block", block}, 2, "--block");
    }
    check_refusal(check + Words{"--grid", "4294967296", "--block", "1"}, 2, "a program would pass 0");
    check_refusal(launch + Words{"--format", "xml"}, 2, "--format takes text|json|sarif|junit|github|html, not 'xml'");
    check_refusal(launch + Words{"--shared", "lots\n"}, 2, "not 'lots\\x0a'");
    check_refusal(launch + Words{"--kernel", "plain"}, 2, "--binary");
    check_refusal({tool, "check", "--device", "sm_91", "--grid", "1", "--block", "1"}, 2,
                  "unknown architecture 'sm_91'");
    check_refusal(run, 2, "needs a program");
    check_refusal(run + Words{"--frobnicate", "./app"}, 2, "--frobnicate");
    check_refusal(run + Words{"--on-error", "explode", "true"}, 2, "continue|abort|trap");
    check_refusal(run + Words{"--output", "/nowhere/report.json", "echo", "ran"}, 2,
                  "cannot write /nowhere/report.json");
}

TEST_CASE("a damaged or missing binary gets one line and exits with 2") {
    const auto with = [](const std::string& path) {
        return check + Words{"--grid", "1", "--block", "1", "--binary", path};
    };
    check_refusal(with(scratch_file(read_file(image("limits.cubin")).substr(0, 5000))), 2, "damaged or cut short");
    check_refusal(with(scratch_file("")), 2, "it is empty");
    check_refusal(with(scratch_file("hello")), 2, "not a cubin");
    check_refusal(with("/nowhere.cubin"), 2, "/nowhere.cubin: No such file");
}

TEST_CASE("no driver and no GPU are told apart") {
    const Words live{tool, "check", "--device", "0", "--grid", "1", "--block", "1"};
    check_refusal(live, 2, "no CUDA driver", {without_driver()});
    check_refusal(live, 2, "CUDA_ERROR_NO_DEVICE", {on_fake_driver, "FAKE_CUDA_NO_GPU=1"});
    CHECK(watched({"true"}, {without_driver()}).summary()["blind_spots"][0] ==
          "no CUDA driver (libcuda.so.1) was found, so no kernel could be launched");
    CHECK(contains(watched(demo, {on_fake_driver, "FAKE_CUDA_NO_GPU=1"}).summary()["blind_spots"][0],
                   "CUDA_ERROR_NO_DEVICE"));
}

TEST_CASE("run: 125 to 127 mean what they mean for env") {
    check_refusal(run + Words{"./there-is-none"}, 127, "cannot run ./there-is-none: No such file");
    check_refusal(run + Words{scratch_file("not executable")}, 126, "Permission denied");
    check_refusal(run + Words{"true"}, 125, "cannot make a folder in /nowhere", {"TMPDIR=/nowhere"});
}

TEST_CASE("run: the program's own failure wins over findings") {
    CHECK(execute(run + demo, {on_fake_driver}).status == 1);
    CHECK(execute(run + Words{"--fail-on", "never"} + demo, {on_fake_driver}).status == 0);
    CHECK(execute(run + Words{"sh", "-c", demo[0] + "; exit 7"}, {on_fake_driver}).status == 7);
}

TEST_CASE("run: what follows the program is the program's") {
    CHECK(execute(run + Words{"echo", "--format", "--", "-h"}).out == "--format -- -h\n");
    CHECK(execute(run + Words{"--format=text", "--", "echo", "a"}).out == "a\n");
}

TEST_CASE("run: --format json leaves nothing else on stderr, and --output leaves the text there") {
    CHECK(Json::parse(execute(run + Words{"--format", "json"} + demo, {on_fake_driver}).err)["summary"]["errors"] == 3);
    CHECK(occurrences(watched(demo, {on_fake_driver}).err, "error[") == 3);
}

TEST_CASE("run: a signal goes on to the program") {
    const auto outcome = execute(run + Words{"timeout", "--preserve-status", "30", "sh", "-c",
                                             "kill -TERM $(cut -d' ' -f4 /proc/$PPID/stat); exec sleep 30"});
    CHECK(outcome.status == 128 + SIGTERM);
    CHECK(contains(outcome.err, " in 0 launches. The program "));
}

TEST_CASE("run: a static program is a blind spot") {
    CHECK(contains(watched({program("static_program")}).summary()["blind_spots"][0], "linked statically"));
}

TEST_CASE("run: it works from a folder with a space in its name") {
    const std::filesystem::path folder = scratch_path(" a:b");
    std::filesystem::create_directory(folder);
    std::filesystem::copy(tool, folder);
    check_refusal({folder / "launchcheck", "run", "true"}, 125, "liblaunchcheck.so is missing");
    std::filesystem::copy(library, folder);
    CHECK(execute(Words{folder / "launchcheck", "run"} + demo, {on_fake_driver}).status == 1);
}

TEST_CASE("colour needs a terminal, and NO_COLOR turns it off") {
    const Words in_terminal{"script", "-qec", tool + " run " + demo[0], "/dev/null"};
    CHECK(contains(execute(in_terminal, {on_fake_driver, "TERM=xterm", "NO_COLOR="}).out, "\033[1;31merror"));
    CHECK(!contains(execute(in_terminal, {on_fake_driver, "TERM=xterm", "NO_COLOR=1"}).out, "\033"));
    CHECK(!contains(execute(run + demo, {on_fake_driver}).err, "\033"));
}

TEST_CASE("check finds launches that are legal but wrong") { check_dry_run_cases_typed(); }

TEST_CASE("--args must suit the kernel's parameters") {
    const Words typed{tool,       "check",        "--device", "sm_90",    "--grid",
                      "4",        "--block",      "256",      "--binary", image("wrong.fatbin"),
                      "--kernel", "one_too_many", "--args"};
    check_refusal(typed + Words{"buffer:4000"}, 2, "--args has 1 value, and the kernel has 2 parameters");
    check_refusal(typed + Words{"buffer:4000,buffer:4"}, 2, "parameter 1 has 4 bytes");
    check_refusal(typed + Words{"buffer:4000,4294967296"}, 2, "--args");
    check_refusal(typed + Words{"buffer:4000,many"}, 2, "--args");
    CHECK(execute(typed + Words{" buffer:1K, 0x100 "}).status == 1);
    for (const auto* clean : {"buffer:1K,?", "?,1000", "buffer:1K,-1", "buffer:1K,0.5f"})
        CHECK(execute(typed + Words{clean}).status == 0);
}
