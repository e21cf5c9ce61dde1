#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include <ostream>

#include "json/documents.h"
#include "model/input.h"
#include "support/command.h"
#include "support/example_finding.h"

using namespace launchcheck;
using namespace launchcheck::testing;

TEST_CASE("a report as JSON, where a field that does not apply is absent") {
    auto json =
        nlohmann::json::parse(to_json(Report{.totals = {.launches = 4}, .findings = {example(), {.rule = "bare"}}}));
    CHECK(json["schema_version"] == 1);
    CHECK(json["summary"]["launches"] == 4);
    CHECK(json["summary"]["errors"] == 2);
    CHECK(json["findings"][0]["location"].dump() == R"({"file":"matmul.cu","function":"main","line":31})");
    CHECK(json["findings"][0]["launch"].dump() == R"({"block":[33,32,1],"grid":[1,1,1],"shared":0})");
    CHECK(json["findings"][1].dump() == R"({"count":1,"message":"","rule":"bare","severity":"error"})");
}

TEST_CASE("a finding comes back whole from its line in a record") {
    const auto line = to_json_line(RecordedFinding{3, example()});
    CHECK(to_json_line(from_json_line(line).value()) == line);
    CHECK(!from_json_line("{\"finding\": 3}"));
    CHECK_THROWS_AS(from_json_line("{\"record_version\": 4}"), InputError);
}

TEST_CASE("a report comes back whole from its JSON") {
    auto finding = example();
    finding.suspects = {{"other()", {}, 3, "stream 1", "0x0", {"It has a null pointer."}, finding.site, true}};
    finding.witness = {Frame{"kernel.cu", 3}, Dim3{2}, Dim3{4}, "Warp Illegal Address"};
    finding.origin = {"node1", 12, 3};
    finding.ranks = {3, 4};
    auto known = example(40);
    known.suppressed_for = "It is known.";
    known.on_other_device = true;
    const Report report{.totals = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13},
                        .findings = {finding, known},
                        .blind_spots = {"a layer"},
                        .ending = Ending{9, true},
                        .stats = {{"k()", "sm_90", 5, 32, {Launch{}}, true, {2, 4, 64, {2}}, {{"block", {32, 1024}}}}},
                        .ranks = {3, 4, 5},
                        .jobs_left_out = 1,
                        .unmet = {"unmet"},
                        .unused_suppressions = {"unused"}};
    const auto json = to_json(report);
    CHECK(to_json(report_from_json(json)) == json);
    CHECK(contains(json, "Warp Illegal Address"));
}

TEST_CASE("a long report keeps its order, and brackets in its strings are no nesting") {
    Report report;
    for (std::uint32_t line = 0; line < 2500; ++line) {
        auto& finding = report.findings.emplace_back(Finding{.message = "[\\\"[[\\", .site = {{{"a.cu", line}}}});
        if (line < 1200) finding.suppressed_for = "Known.";
    }
    const auto read = report_from_json(to_json(report)).findings;
    REQUIRE(read.size() == 2500);
    for (std::uint32_t i = 0; i < 2500; ++i) REQUIRE(read[i].site.location()->line == (i + 1200) % 2500);
}

TEST_CASE("a hostile name stays text in JSON") {
    auto finding = example();
    finding.kernel = "a\033[2J\n\"{}\xff größe \xc2\x9b";
    CHECK(nlohmann::json::parse(to_json(Report{.findings = {finding}}))["findings"][0]["kernel"] ==
          "a\033[2J\n\"{}\uFFFD größe \xc2\x9b");
}

TEST_CASE("reports and profiles may be nested 16 deep and not 17, whatever their comments hold") {
    for (const std::string comment : {"", "// \" [[ ]]]\n", "// ]\r", "/* ]] \" */", "/**/", "/*/ ] */"}) {
        const auto nested = [&](std::size_t depth) {
            return "{" + comment +
                   R"("schema_version": 1, "findings": [], "devices": [{"compute_capability": "8.6"}], "x":)" +
                   std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}";
        };
        INFO(comment);
        CHECK(report_from_json(nested(16)).findings.empty());
        CHECK(read_profile(nested(16)).size() == 1);
        CHECK_THROWS_WITH(report_from_json(nested(17)), "it is not a whole JSON report: it is nested over 16 deep");
        CHECK_THROWS_WITH(read_profile(nested(17)), "not a profile: it is nested over 16 deep");
    }
}

TEST_CASE("a field of the wrong kind is named") {
    const auto read = [](const std::string& fields) {
        return report_from_json(R"({"schema_version": 1, "findings": [{"rule": "r", "message": "m", )" + fields +
                                "}]}");
    };
    CHECK(read(R"("severity": "note", "pid": 4294967295, "kernel": null)").findings.at(0).origin.pid == 4294967295);
    CHECK_THROWS_WITH(read(R"("severity": "note", "pid": 4294967296)"),
                      "pid has 4294967296, which needs more than 32 bits");
    CHECK_THROWS_WITH(read(R"("severity": "grave")"), "severity has the unknown word 'grave'");
    CHECK_THROWS_WITH(read(R"("severity": "note", "notes": "one")"), "notes must be a list");
    CHECK_THROWS_WITH(read(R"("count": 1)"), "severity is missing");
}
