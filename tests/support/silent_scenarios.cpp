#include <doctest/doctest.h>

#include <string>

#include "support/scenarios.h"
#include "support/silent_cases.h"
#include "support/watched.h"

namespace launchcheck::testing {
namespace {

Words words_of(const SilentCase& each) { return {each.kernel, each.grid, each.block, each.shared, each.arguments}; }

// The GPU may well fault at it, too.
void check_findings(Json findings, const SilentCase& each, const std::string& build) {
    INFO(build, " ", each.kernel, " ", each.grid, " ", each.arguments, "\n", findings.dump(1));
    if (!each.rules.empty() && findings.size() > 1 && findings.back()["rule"] == "kernel-fault")
        findings.erase(findings.size() - 1);
    CHECK(findings.size() == (each.rules.empty() ? 0 : 1));
    if (findings.size() != 1 || each.rules.empty()) return;
    CHECK(findings[0]["rule"] == each.rules);
    CHECK(contains(findings[0]["message"], each.message));
    const bool has_line =
        each.rules != "unused-dimension" && each.rules != "index-overflow" && build.ends_with(".fatbin");
    if (has_line) check_location(findings[0]["witness"]["location"], "programs/silent.cu", each.kernel);
}

Json checked(const SilentCase& each, const std::string& build) {
    return answer_of({"check", "--device", "h100-sxm", "--binary", image(build), "--kernel", each.kernel, "--grid",
                      each.grid, "--block", each.block, "--shared", each.shared, "--args", each.arguments});
}

}  // namespace

void check_silent_cases_typed() {
    for (const auto* build : {"silent.fatbin", "silent_debug.fatbin", "silent_lines.cubin"}) {
        for (const auto& each : silent_cases) check_findings(checked(each, build)["findings"], each, build);
    }
    CHECK(checked(silent_cases[2], "silent_bare.cubin")["findings"][0]["fix"]["launch"]["grid"] == Json{1, 256, 1});
    CHECK(checked(silent_cases[0], "silent_bare.cubin")["summary"]["kernels_without_ptx"] == 1);
    CHECK(checked(silent_cases[9], "silent.fatbin")["findings"][0]["fix"]["launch"]["grid"][0] == 30);
    CHECK(checked(silent_cases[17], "silent.fatbin")["findings"][0]["fix"]["launch"]["shared"] == 256);
    CHECK(checked(silent_cases[6], "silent.fatbin")["findings"][0]["severity"] == "note");
}

void check_silent_cases_live(const Words& environment) {
    const auto run = [&](const std::string& build, const Words& launches, const Words& options = {}) {
        return watched(Words{program("launch_typed"), image(build)} + launches, environment, options);
    };
    for (const auto& each : silent_cases)
        check_findings(run("silent.fatbin", words_of(each)).findings(), each, "silent.fatbin");
    CHECK(run("silent_bare.cubin", words_of(silent_cases[2])).rules() == "unused-dimension");
    CHECK(run("silent.fatbin", words_of(silent_cases[2]), {"--dry-run", "off"}).rules() == "");

    // A launch with a new argument is looked at, however many came before it.
    Words late;
    for (int i = 0; i < 20; ++i) late = late + words_of(silent_cases[12]);
    late = late + words_of(silent_cases[11]);
    CHECK(run("silent.fatbin", late).rules() == "buffer-overrun");
    CHECK(run("silent.fatbin", late, {"--dry-run", "all"}).rules() == "buffer-overrun");

    const auto rounded_down = words_of(silent_cases[9]);
    CHECK(run("silent.fatbin", rounded_down + Words{"scale_from", "1", "1024", "0", "again,29696,30000"}).rules() ==
          "");
    CHECK(run("silent.fatbin", rounded_down + Words{"scale", "30", "1024", "0", "again,30000"}).rules() ==
          "grid-too-small");

    const auto product = [&](const char* kernel) -> std::string {
        return run("silent.fatbin", {kernel, "1", "33,32", "0", "buffer:3300,33,25"}).finding()["fix"]["text"];
    };
    CHECK(contains(product("unchecked_product"), "First add a bounds check"));
    CHECK(!contains(product("checked_product"), "First add a bounds check"));

    Words all;
    for (const auto& each : correct_cases) all = all + words_of(each);
    for (const auto* build : {"correct.fatbin", "correct_debug.fatbin", "correct_bare.cubin"}) {
        const auto correct = run(build, all, {"--dry-run", "all"});
        INFO(build, "\n", correct.err);
        CHECK(correct.rules() == "");
        CHECK(occurrences(correct.out, "0\n") == 2 * correct_cases.size());
        CHECK(correct.summary()[contains(build, "bare") ? "kernels_without_ptx" : "kernels_dry_run"] ==
              correct_cases.size());
    }
}

}  // namespace launchcheck::testing
