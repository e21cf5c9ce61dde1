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

Watched watched_unchanged(const Words& command, const Words& environment) {
    const auto bare = execute(command, environment);
    auto run = watched(command, environment);
    INFO(bare.err, run.err);
    CHECK(run.out == bare.out);
    CHECK(run.summary()["exit_status"] == bare.status);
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
