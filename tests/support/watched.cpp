#include "support/watched.h"

#include <algorithm>

namespace launchcheck::testing {

std::string Watched::rules() const {
    std::string result;
    for (const auto& each : findings()) result += (result.empty() ? "" : " ") + each["rule"].get<std::string>();
    return result;
}

Watched watched(const Words& command, const Words& environment, const Words& options) {
    const auto path = scratch_path(".json");
    const auto outcome = execute(Words{tool, "run", "--output", path} + options + command, environment);
    const auto report = read_file(path);
    REQUIRE_MESSAGE(!report.empty(), outcome.err);
    return {outcome, Json::parse(report)};
}

Watched watched_unchanged(const Words& command, const Words& environment, const Words& options) {
    const auto bare = execute(command, environment);
    auto run = watched(command, environment, options);
    INFO(bare.err, run.err);
    CHECK(run.out == bare.out);
    CHECK(run.summary()["exit_status"] == bare.status);
    return run;
}

Watched check_answer(const std::string& path, const std::string& source, const Answer& answer,
                     const Words& environment) {
    auto run = watched_unchanged({path, answer.scenario}, environment);
    INFO(path, " ", answer.scenario, "\n", run.err);
    CHECK(run.status == 1);
    CHECK(run.summary()["mispredicted"] == 0);
    CHECK(run.rules() == answer.rules);
    if (run.rules() != answer.rules) return run;
    for (auto finding : run.findings()) {
        CHECK(finding.value("kernel", "") == answer.kernel);
        CHECK(finding["cuda_error"] == answer.cuda_error);
        check_location(finding["location"], source, answer.mark);
    }
    CHECK(run.findings().back()["value"] == answer.value);
    CHECK(run.findings().back()["limit"] == answer.limit);
    return run;
}

void check_refusal(const Words& command, int status, const std::string& reason, const Words& environment) {
    const auto outcome = execute(command, environment);
    INFO(outcome.err);
    CHECK(outcome.status == status);
    CHECK(outcome.out == "");
    CHECK(outcome.err.starts_with("launchcheck: "));
    CHECK(occurrences(outcome.err, "\n") == 1);
    CHECK(contains(outcome.err, reason));
}

Json answer_of(const Words& arguments, const Words& environment) {
    const auto outcome = execute(Words{tool} + arguments + Words{"--format", "json"}, environment);
    REQUIRE_MESSAGE(outcome.status <= 1, outcome.err);
    return Json::parse(outcome.out);
}

void check_location(Json location, const std::string& source, const std::string& mark) {
    const auto text = read_file(TEST_SOURCES "/" + source);
    const auto at = text.find("@" + mark + "\n");
    REQUIRE(at != std::string::npos);
    INFO(location.dump());
    CHECK(location["line"] == 1 + std::count(text.begin(), text.begin() + static_cast<std::ptrdiff_t>(at), '\n'));
    CHECK(location.value("file", "").ends_with(source));
}

}  // namespace launchcheck::testing
