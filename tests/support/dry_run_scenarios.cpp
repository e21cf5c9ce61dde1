#include <doctest/doctest.h>

#include <algorithm>
#include <string>

#include "support/dry_run_cases.h"
#include "support/scenarios.h"
#include "support/watched.h"

namespace launchcheck::testing {
namespace {

// The GPU may well fault at it, too.
void check_findings(Json findings, const DryRunCase& each, const std::string& build) {
    INFO(build, " ", each.kernel, " ", each.grid, " ", each.arguments, "\n", findings.dump(1));
    if (!each.rules.empty() && findings.size() > 1 && findings.back()["rule"] == "kernel-fault")
        findings.erase(findings.size() - 1);
    CHECK(findings.size() == (each.rules.empty() ? 0 : 1));
    if (findings.size() != 1 || each.rules.empty()) return;
    CHECK(findings[0]["rule"] == each.rules);
    CHECK(contains(findings[0]["message"], each.message));
    const bool has_line =
        each.rules != "unused-dimension" && each.rules != "index-overflow" && build.ends_with(".fatbin");
    if (has_line) check_location(findings[0]["witness"]["location"], "programs/wrong.cu", each.kernel);
}

void check_coverage(const Json& coverage, const DryRunCase& each, const std::string& build) {
    const auto entry = std::ranges::find_if(coverage, [&](const Json& one) { return one["kernel"] == each.kernel; });
    INFO(build, " ", each.kernel, " ", each.arguments);
    REQUIRE(entry != coverage.end());
    CHECK(entry->value("cause", "") == each.gap);
    CHECK(entry->at("checked") == (each.gap.empty() ? "followed" : "partly"));
    if (each.kernel == "data_branch" && !each.gap.empty() && build.ends_with(".fatbin"))
        check_location(entry->at("location"), "programs/wrong.cu", each.kernel);
}

const DryRunCase& first_case(const std::string& kernel) {
    return *std::ranges::find(wrong_cases, kernel, &DryRunCase::kernel);
}

Json checked(const DryRunCase& each, const std::string& build) {
    return answer_of({"check", "--device", "h100-sxm", "--binary", image(build), "--kernel", each.kernel, "--grid",
                      each.grid, "--block", each.block, "--shared", each.shared, "--args", each.arguments});
}

}  // namespace

void check_dry_run_cases_typed() {
    for (const auto* build : {"wrong.fatbin", "wrong_debug.fatbin", "wrong_lines.cubin"}) {
        for (const auto& each : wrong_cases) {
            const auto answer = checked(each, build);
            check_findings(answer["findings"], each, build);
            check_coverage(answer["coverage"], each, build);
        }
    }
    CHECK(checked(wrong_cases[2], "wrong_bare.cubin")["findings"][0]["fix"]["launch"]["grid"] == Json{1, 256, 1});
    CHECK(checked(wrong_cases[0], "wrong_bare.cubin")["summary"]["kernels_without_ptx"] == 1);
    CHECK(checked(wrong_cases[9], "wrong.fatbin")["findings"][0]["fix"]["launch"]["grid"][0] == 30);
    CHECK(checked(wrong_cases[17], "wrong.fatbin")["findings"][0]["fix"]["launch"]["shared"] == 256);
    CHECK(checked(wrong_cases[6], "wrong.fatbin")["findings"][0]["severity"] == "note");
    const auto finding = [](const std::string& kernel) {
        return checked(first_case(kernel), "wrong.fatbin")["findings"][0];
    };
    CHECK(finding("rotate")["fix"]["launch"]["shared"] == 1024);

    const auto race = finding("one_barrier_an_iteration");
    const int read = race["witness"]["location"]["line"];
    CHECK(race["related"][0]["location"]["line"] == read + 2);
    CHECK(contains(race["fix"]["text"], "after the write on line " + std::to_string(read + 2) +
                                            " and before the read on line " + std::to_string(read) +
                                            " of the loop's next iteration"));
    CHECK(!contains(race["fix"]["text"], "__syncwarp"));
    CHECK(contains(finding("swap_in_warp")["fix"]["text"], "__syncwarp() will do"));
    CHECK(contains(finding("same_cell")["fix"]["text"], "No barrier can help"));
    CHECK(contains(finding("chain")["fix"]["text"], "two launches"));

    auto unknown = first_case("one_too_many");
    unknown.arguments = "?,1000";
    CHECK(checked(unknown, "wrong.fatbin")["coverage"][0]["cause"] == "unknown-argument");
    unknown.arguments = "buffer:4000,?";
    CHECK(checked(unknown, "wrong.fatbin")["coverage"][0]["cause"] == "unknown-argument");
}

void check_dry_run_cases_live(const Words& environment) {
    const auto run = [&](const std::string& build, const Words& launches, const Words& options = {}) {
        return watched(Words{program("launch_typed"), image(build)} + launches, environment, options);
    };
    Words mended;
    for (const auto& each : wrong_cases) {
        if (each.rules.empty() && each.gap.empty()) mended = mended + words_of(each);
        if (!each.rules.empty() && !(each.may_hang && environment.empty()))
            check_findings(run("wrong.fatbin", words_of(each)).findings(), each, "wrong.fatbin");
    }
    CHECK(run("wrong.fatbin", mended, {"--dry-run", "all"}).rules() == "");

    const auto exits = words_of(first_case("exit_after_flag"));
    CHECK(run("wrong.fatbin", exits + Words{"exit_after_flag", "1", "128", "0", "buffer:1024,buffer:4,50"}).rules() ==
          "divergent-barrier");

    CHECK(run("wrong_bare.cubin", words_of(wrong_cases[2])).rules() == "unused-dimension");
    CHECK(run("wrong.fatbin", words_of(wrong_cases[2]), {"--dry-run", "off"}).rules() == "");

    // A launch with a new argument is looked at, however many came before it.
    Words late;
    for (int i = 0; i < 20; ++i) late = late + words_of(wrong_cases[12]);
    late = late + words_of(wrong_cases[11]);
    CHECK(run("wrong.fatbin", late).rules() == "buffer-overrun");
    CHECK(run("wrong.fatbin", late, {"--dry-run", "all"}).rules() == "buffer-overrun");

    const auto rounded_down = words_of(wrong_cases[9]);
    CHECK(run("wrong.fatbin", rounded_down + Words{"scale_from", "1", "1024", "0", "again,29696,30000"}).rules() == "");
    CHECK(run("wrong.fatbin", rounded_down + Words{"scale", "30", "1024", "0", "again,30000"}).rules() ==
          "grid-too-small");

    const auto product = [&](const char* kernel) -> std::string {
        return run("wrong.fatbin", {kernel, "1", "33,32", "0", "buffer:3300,33,25"}).finding()["fix"]["text"];
    };
    CHECK(contains(product("unchecked_product"), "First add a bounds check"));
    CHECK(!contains(product("checked_product"), "First add a bounds check"));

    Words all;
    for (const auto& each : correct_cases) all = all + words_of(each);
    for (const auto* build : {"correct.fatbin", "correct_debug.fatbin", "correct_bare.cubin"}) {
        CHECK(run(build, all, {"--dry-run", "all"}).rules() == "");
        const auto correct = run(build, all, {"--dry-run", "all", "--read-data", "off"});
        INFO(build, "\n", correct.err);
        CHECK(correct.rules() == "");
        CHECK(occurrences(correct.out, "0\n") == 2 * correct_cases.size());
        CHECK(correct.summary()[contains(build, "bare") ? "kernels_without_ptx" : "kernels_dry_run"] ==
              correct_cases.size());
        for (const auto& each : correct_cases) {
            if (!contains(build, "bare")) check_coverage(correct.report["coverage"], each, build);
        }
    }
}

}  // namespace launchcheck::testing
