#include <doctest/doctest.h>

#include <algorithm>
#include <string>

#include "support/scenarios.h"
#include "support/watched.h"

namespace launchcheck::testing {
namespace {

const std::string faults_source = "programs/faults.cpp";

Json suspects_in(const Watched& run) {
    CHECK(run.status == 1);
    REQUIRE(run.rules().ends_with("kernel-fault"));
    CHECK(occurrences(run.rules(), "kernel-fault") == 1);
    return run.findings().back()["suspects"];
}

void check_suspects(const Watched& run, const std::string& kind) {
    auto suspects = suspects_in(run);
    const auto guilty = guilty_kernel(kind);
    CHECK(std::ranges::count_if(suspects, [&](const Json& each) { return each["kernel"] == guilty; }) == 1);
    // The witness is the assert that the driver printed, which names its kernel.
    CHECK(contains(run.findings().back()["message"], "this kernel") == run.findings().back().contains("witness"));
    if (kind != "overrun") CHECK(suspects[0]["kernel"] == guilty);
    if (kind != "overrun") check_location(run.findings().back()["location"], faults_source, "guilty");
    // The kernel was launched from two lines, and only the arguments can tell which launch failed.
    const bool is_sure = kind != "assert" && kind != "trap";
    if (kind != "overrun") CHECK(suspects[0]["exact_location"] == is_sure);
    if (!is_sure) check_location(suspects[0]["other_locations"][0], faults_source, "innocent");
    const bool by_argument = kind == "null" || kind == "host" || kind == "freed" || kind == "misaligned";
    REQUIRE(run.rules() == (by_argument ? "bad-pointer kernel-fault" : "kernel-fault"));
    if (!by_argument) return;
    CHECK(run.finding()["kernel"] == guilty);
    CHECK(run.finding()["severity"] == "warning");
    CHECK(contains(run.finding()["message"], kind == "misaligned" ? "is not a multiple of 4" : kind));
    if (kind == "freed") check_location(run.finding()["related"][0]["location"], faults_source, "the_free");
}

// The 137th launch is the 35th of the first of four streams.
void check_marked(const Watched& run, const std::string& kind, int streams) {
    auto suspects = suspects_in(run);
    CHECK(suspects.size() <= streams);
    const auto is_guilty = [&](const Json& each) {
        return each["kernel"] == guilty_kernel(kind) &&
               contains(each["stream"], streams == 1 ? "launch 137" : "launch 35");
    };
    const auto found = std::ranges::find_if(suspects, is_guilty);
    REQUIRE(found != suspects.end());
    // In a graph, two streams may stand at the same kernel, which were launched from two lines.
    CHECK(((*found)["exact_location"] == true || (streams > 1 && (*found)["launches"] > 1)));
    if (streams > 1) return;
    CHECK(run.findings().back()["message"].get<std::string>().starts_with("this kernel"));
    CHECK(run.findings().back()["kernel"] == guilty_kernel(kind));
    check_location(run.findings().back()["location"], faults_source, "guilty");
}

}  // namespace

std::string guilty_kernel(const std::string& kind) {
    if (kind == "assert" || kind == "trap") return "fault_by_" + kind;
    return kind == "overrun" || kind == "no_shared" ? "fault_by_shared" : "fault_by_pointer(int*, int)";
}

void check_fault_is_named(const std::string& kind, const Words& given) {
    const auto environment = given + without_dry_runs;
    for (const int streams : {1, 4}) {
        for (const std::string way : {"eager", "graph"}) {
            const Words command{program("faults"), kind, std::to_string(streams), way};
            const auto suspected = watched_unchanged(command, environment);
            const auto marked = watched(command, environment, {"--faults", "mark"});
            INFO(kind, " ", streams, " ", way, "\n", suspected.err, marked.err);
            CHECK(marked.out == suspected.out);
            check_suspects(suspected, kind);
            check_marked(marked, kind, streams);
        }
    }
}

void check_fault_endings(const Words& given) {
    const auto environment = given + without_dry_runs;
    for (const auto* mode : {"suspects", "mark"}) {
        const auto healthy =
            watched_unchanged({program("faults"), "none", "4", "graph"}, environment, {"--faults", mode});
        CHECK(healthy.verdict() == "launchcheck: no errors in 201 launches and 1 graph replay.\n");
    }

    const auto alone = watched_unchanged({program("faults"), "null", "1", "eager", "after_wait"}, environment);
    INFO(alone.err);
    REQUIRE(alone.rules() == "bad-pointer kernel-fault");
    CHECK(alone.finding(0)["severity"] == "error");
    CHECK(alone.finding(1)["message"] == "this kernel accessed an illegal address");
    CHECK(alone.finding(1)["count"] == 3);
    check_location(alone.finding(1)["location"], faults_source, "guilty");
    check_location(alone.finding(1)["related"][0]["location"], faults_source, "messenger");

    for (const auto* ending : {"unchecked", "reset"}) {
        const auto run = watched({program("faults"), "trap", "1", "eager", ending}, environment);
        INFO(run.err);
        CHECK(suspects_in(run)[0]["kernel"] == "fault_by_trap");
        CHECK(contains(run.err, "The program never looked at the error"));
        CHECK(contains(run.err, "The program exited with 0, although a kernel faulted."));
    }
}

}  // namespace launchcheck::testing
