#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>

#include "report/json.h"
#include "report/record.h"
#include "report/record_folder.h"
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

std::string new_folder() {
    auto path = testing::scratch_path();
    std::filesystem::create_directory(path);
    return path;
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
    const auto line = to_json_line(example());
    CHECK(to_json_line(from_json_line(line)) == line);
    CHECK_THROWS_AS(from_json_line("{\"rule\": 3}"), InputError);
}

TEST_CASE("a hostile name stays text") {
    auto finding = example();
    finding.kernel = "a\033[2J\n\"{}\xff größe \xc2\x9b";
    CHECK(contains(finding_text(finding, false), "a\\x1b[2J\\x0a\"{}\\xff größe \\xc2\\x9b\n"));
    CHECK(nlohmann::json::parse(to_json(Report{.findings = {finding}}))["findings"][0]["kernel"] ==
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

TEST_CASE("records merge, with their counts") {
    const auto folder = new_folder();
    RecordFolder reader{folder};
    const Record first{folder};
    const Record second{folder};
    first.append(example());
    CHECK(reader.poll().size() == 1);
    second.append(std::string{"a door was shut"});
    second.append(example(40));
    second.append(example());
    second.counts().repeats[1] = 5;
    first.counts().stripes[0].launches = 10;
    second.counts().stripes[3].launches = 20;
    CHECK(reader.poll().size() == 1);

    const auto report = reader.merged();
    CHECK(report.totals.launches == 30);
    CHECK(report.findings.at(0).count == 7);
    CHECK(report.findings.at(1).count == 1);
    CHECK(report.blind_spots == std::vector<std::string>{"a door was shut"});
}

TEST_CASE("a line is read only once it is whole") {
    const auto folder = new_folder();
    RecordFolder reader{folder};
    const auto line = to_json_line(example());
    std::ofstream file{folder + "/1.jsonl"};
    file << line.substr(0, 20) << std::flush;
    CHECK(reader.poll().empty());
    file << line.substr(20) << std::flush;
    CHECK(reader.poll().size() == 1);
}

TEST_CASE("a full report says what it dropped") {
    const auto folder = new_folder();
    const Record first{folder};
    const Record second{folder};
    for (std::uint32_t line = 0; line < max_findings + 3; ++line)
        (line % 2 == 0 ? first : second).append(example(line));
    RecordFolder reader{folder};
    CHECK(reader.poll().size() == max_findings);
    CHECK(contains(summary_text(reader.merged(), false), "dropped: 3 findings after the first 1000"));
}
