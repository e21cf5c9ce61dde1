#include <doctest/doctest.h>
#include <fnmatch.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <random>

#include "report/destination.h"
#include "report/gate.h"
#include "report/json.h"
#include "report/record_line.h"
#include "report/suppression_file.h"
#include "report/tally.h"
#include "report/terminal.h"
#include "report/text_report.h"
#include "support/command.h"

using namespace launchcheck;
using testing::contains;

namespace {

Finding example(std::uint32_t line = 31) {
    return {.rule = "block-threads",
            .message = "a block of 1056 threads is over the limit of 1024",
            .measure = Measure{1056, 1024, Unit::threads},
            .notes = {"33 x 32 x 1 = 1056."},
            .related = {{"An earlier call.", Frame{"setup.cu", 7}}},
            .cuda_error = "CUDA_ERROR_INVALID_VALUE",
            .kernel = "multiply(float*)",
            .launch = Launch{.block = {33, 32}},
            .device = "sm_90",
            .site = {{{"matmul.cu", line, "main"}}, Frame{"train.py", 5, "step"}},
            .fix = Fix{"Launch less.", Launch{{2}, {32, 32}, 8, Dim3{2}, true}, 8, true}};
}

// Findings from a small stock of each part, so that many are the same mistake.
Finding random_finding(std::mt19937& random) {
    auto finding = example(static_cast<std::uint32_t>(random() % 3));
    finding.rule = random() % 2 == 0 ? "registers" : "block-threads";
    finding.severity = random() % 4 == 0 ? Severity::warning : Severity::error;
    finding.measure->value = random() % 4;
    if (random() % 4 == 0) finding.measure.reset();
    if (random() % 3 == 0) finding.site.stack = {{.function = "main", .module = "app", .offset = random() % 3}};
    finding.site.stack.push_back({"caller.cu", static_cast<std::uint32_t>(random() % 4)});
    finding.ranks = {static_cast<std::uint32_t>(random() % 8)};
    return finding;
}

}  // namespace

TEST_CASE("a report as text") {
    CHECK(report_text({.totals = {.launches = 4, .refused = 1}, .findings = {example()}, .ending = Ending{}}, false) ==
          "error[block-threads]: a block of 1056 threads is over the limit of 1024\n"
          "  --> matmul.cu:31 in main\n"
          "  --> from Python, train.py:5 in step\n"
          "   | multiply(float*)\n"
          "   | <<<grid (1, 1, 1), block (33, 32, 1)>>> on sm_90\n"
          "   = 33 x 32 x 1 = 1056.\n"
          "   = An earlier call.\n"
          "     --> setup.cu:7\n"
          " fix: Launch less.\n"
          "\n"
          "launchcheck: 1 error in 4 launches. The program exited with 0, although 1 launch never ran.\n");
}

TEST_CASE("a report as JSON, where a field that does not apply is absent") {
    auto json = nlohmann::json::parse(
        to_json(Report{.totals = {.launches = 4}, .findings = {example(), {.rule = "bare"}}}, SourceRoot{}));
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
    CHECK_THROWS_AS(from_json_line("{\"record_version\": 2}"), InputError);
}

TEST_CASE("a hostile name stays text") {
    auto finding = example();
    finding.kernel = "a\033[2J\n\"{}\xff größe \xc2\x9b";
    CHECK(contains(finding_text(finding, false), "a\\x1b[2J\\x0a\"{}\\xff größe \\xc2\\x9b\n"));
    CHECK(nlohmann::json::parse(to_json(Report{.findings = {finding}}, SourceRoot{}))["findings"][0]["kernel"] ==
          "a\033[2J\n\"{}\uFFFD größe \xc2\x9b");
}

TEST_CASE("a long line breaks between words, but not within brackets") {
    CHECK(wrapped(std::string(100, 'a') + " (1, 2, 3) b", 4) == std::string(100, 'a') + "\n    (1, 2, 3) b");
}

TEST_CASE("repeats are one place with the same numbers or the same callers") {
    auto larger = example();
    larger.measure->value = 2000;
    auto from_elsewhere = example();
    from_elsewhere.site.stack.push_back({"caller.cu", 1});
    auto both = from_elsewhere;
    both.measure = larger.measure;
    CHECK(same_mistake(example(), larger));
    CHECK(same_mistake(example(), from_elsewhere));
    CHECK(!same_mistake(example(), both));
    CHECK(!same_mistake(example(), example(32)));
}

TEST_CASE("--fail-on") {
    const Report warned{.findings = {{.severity = Severity::warning}}};
    CHECK(!fails(warned, FailOn::error));
    CHECK(fails(warned, FailOn::warning));
    CHECK(!fails({.findings = {example()}}, FailOn::never));
}

TEST_CASE("an error that was dropped fails, and a note does not") {
    Tally tally{{}, 1};
    tally.add({.rule = "failed-call", .severity = Severity::note});
    tally.add({.rule = "stale-error", .severity = Severity::note});
    CHECK(!fails(tally.report(), FailOn::warning));
    tally.add(example());
    CHECK(fails(tally.report(), FailOn::error));
    CHECK(contains(summary_text(tally.report(), false),
                   "dropped: 2 findings that there was no room for, with 1 error and 0 warnings"));
}

TEST_CASE("the tally folds as a search through all earlier findings would") {
    std::mt19937 random{7};
    Tally tally;
    std::vector<Finding> expected;
    for (int i = 0; i < 2000; ++i) {
        const auto finding = random_finding(random);
        const auto earlier =
            std::ranges::find_if(expected, [&](const auto& each) { return same_mistake(each, finding); });
        REQUIRE(tally.add(finding).index == static_cast<std::size_t>(earlier - expected.begin()));
        if (earlier == expected.end()) expected.push_back(finding);
    }
    CHECK(expected.size() > 50);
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
                        .blind_spots = {"a door"},
                        .ending = Ending{9, true},
                        .stats = {{"k()", "sm_90", 5, 32, {Launch{}}, true, {2, 4, 64, {2}}, {{"block", {32, 1024}}}}},
                        .ranks = {3, 4, 5},
                        .jobs_left_out = 1,
                        .unmet = {"unmet"},
                        .unused_suppressions = {"unused"}};
    const SourceRoot root{"/repository"};
    const auto json = to_json(report, root);
    CHECK(to_json(report_from_json(json, root), root) == json);
    CHECK(contains(json, "Warp Illegal Address"));
}

TEST_CASE("a pattern fits what fnmatch says that it does") {
    std::mt19937 random{3};
    const auto word = [&](std::string_view letters) {
        std::string result(random() % 7, ' ');
        for (auto& each : result) each = letters[random() % letters.size()];
        return result;
    };
    for (int i = 0; i < 20000; ++i) {
        const auto name = word("ab*");
        const auto pattern = word("ab*?");
        REQUIRE_MESSAGE(matches(name, pattern) == (fnmatch(pattern.c_str(), name.c_str(), 0) == 0), name, " ", pattern);
    }
}

TEST_CASE("the suppression that is written for a finding suppresses it, whatever its names") {
    std::mt19937 random{5};
    const auto name = [&] {
        constexpr std::array pieces{"a",    " ", "#",        "\"", "'", "*", "?", "\n", "\r", "\t",
                                    "\xff", "ö", "\xc2\xa0", "::", "<", "(", "=", "/",  "./", "[suppress]"};
        std::string result;
        for (auto count = 1 + random() % 5; count > 0; --count) result += pieces.at(random() % pieces.size());
        return result;
    };
    const SourceRoot root{"/repository"};
    const std::array rules{RuleSummary{"block-threads"}};
    for (int i = 0; i < 3000; ++i) {
        auto finding = example();
        finding.kernel = name();
        finding.site = {{{name(), 1}}};
        const auto source = to_text(suppression_for(finding, root, "Known."));
        INFO(source, finding.kernel, " at ", finding.site.stack.front().file);
        REQUIRE(Suppressions{"file", parse_suppressions(source, "file", rules), root}.reason_for(finding) == "Known.");
    }
}

TEST_CASE("an output's name takes %p, %h, %q{NAME} and %%") {
    setenv("REPORT_TEST_RANK", "7", 1);
    CHECK(expanded_name("%h.%p.%q{REPORT_TEST_RANK}.%%p.100%") == text("{}.{}.7.%p.100%", host_name(), getpid()));
    CHECK_THROWS_WITH(expanded_name("%q{REPORT_TEST_NONE}"),
                      "%q{REPORT_TEST_NONE}: the variable REPORT_TEST_NONE is not set");
    CHECK_THROWS_AS(expanded_name("%q{"), InputError);
}

TEST_CASE("a long report keeps its order, and brackets in its strings are no nesting") {
    Report report;
    for (std::uint32_t line = 0; line < 2500; ++line) {
        auto& finding = report.findings.emplace_back(Finding{.message = "[\\\"[[\\", .site = {{{"a.cu", line}}}});
        if (line < 1200) finding.suppressed_for = "Known.";
    }
    const auto read = report_from_json(to_json(report, SourceRoot{}), SourceRoot{}).findings;
    REQUIRE(read.size() == 2500);
    for (std::uint32_t i = 0; i < 2500; ++i) REQUIRE(read[i].site.location()->line == (i + 1200) % 2500);
}
