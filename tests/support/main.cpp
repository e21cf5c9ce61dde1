#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include <cstdio>
#include <cstdlib>

#include "support/command.h"

namespace launchcheck::testing {

// doctest tells its counts to nobody before its end, so this asks the implementation that stands in this file.
void skip(const std::string& reason) {
    const auto& run = *doctest::detail::g_cs;
    const bool has_failed = run.numTestCasesFailed > 0 || run.numAssertsFailedCurrentTest_atomic > 0;
    std::printf("skipped%s: %s\n", has_failed ? " after a failure" : "", reason.c_str());
    std::exit(has_failed ? 1 : 77);
}

}  // namespace launchcheck::testing
