#include "settings/settings.h"

#include <doctest/doctest.h>
#include <unistd.h>

#include <cstdlib>
#include <ostream>

#include "process/environment.h"

using namespace launchcheck;

TEST_CASE("an output's name takes %p, %h, %q{NAME} and %%") {
    setenv("REPORT_TEST_RANK", "7", 1);
    CHECK(expanded_name("%h.%p.%q{REPORT_TEST_RANK}.%%p.100%") == format("{}.{}.7.%p.100%", host_name(), getpid()));
    CHECK_THROWS_WITH(expanded_name("%q{REPORT_TEST_NONE}"),
                      "%q{REPORT_TEST_NONE}: the variable REPORT_TEST_NONE is not set");
    CHECK_THROWS_AS(expanded_name("%q{"), InputError);
}

TEST_CASE("an option's variable is named after its flag") {
    for (const auto& option : options()) {
        if (option.variable)
            CHECK(lower_case(option.variable) == "launchcheck_" + replaced(option.flag.substr(2), "-", "_"));
    }
}

TEST_CASE("under run, the library gets the options that act inside the program, and no others") {
    const TypedOptions typed{
        {"--faults", {"mark"}}, {"--also-on", {"t4", "sm_86,t4"}}, {"--verbose", {"1"}}, {"--quiet", {"1"}}};
    hand_on_to_program(typed, parse_settings(typed));
    setenv("LAUNCHCHECK_FAIL_ON", "warning", 1);
    CHECK(Settings::from_environment().gate.fail_on == FailOn::warning);
    setenv(run_variable, "stem", 1);
    const auto inside = Settings::from_environment();
    CHECK(inside.faults == Faults::mark);
    CHECK(inside.also_on.size() == 2);
    CHECK(inside.verbose);
    CHECK(!inside.quiet);
    CHECK(inside.gate.fail_on == FailOn::never);
}

TEST_CASE("the longest ending of an output's name picks its format") {
    const auto format_of = [](const std::string& name) { return destinations_of({}, {name}).at(0).format->name; };
    CHECK(format_of("a.json") == "json");
    CHECK(format_of("a.sarif.json") == "sarif");
    CHECK(format_of("a.log") == "text");
    CHECK(format_of("github:a.xml") == "github");
}
