#include <doctest/doctest.h>

#include <stdexcept>

#include "launchcheck/launchcheck.h"
#include "support/command.h"

using launchcheck::Kernel;
using namespace launchcheck::testing;

TEST_CASE("a block of 768 fits 80 registers, and one of 800 does not") {
    const auto kernel = Kernel::described("t4", 80);
    CHECK(kernel.largest_block() == 768);
    CHECK(kernel.check({64, 768}).ok());
    const auto verdict = kernel.check({64, 800});
    CHECK(verdict.cuda_error == 701);
    CHECK(verdict.findings.at(0).rule == "registers");
    CHECK(kernel.check(verdict.findings.at(0).fix.value().launch).ok());
}

TEST_CASE("an opt-in gives a new kernel, and leaves the old one") {
    const auto kernel = Kernel::in_binary("h100-sxm", image("limits.fatbin"), "plain");
    CHECK(kernel.check({1, 32, 65536}).findings.at(0).fix.value().max_dynamic_shared == 65536U);
    CHECK(kernel.opted_in(65536).check({1, 32, 65536}).ok());
    CHECK(kernel.opted_in(65536).largest_block(65536) == 1024);
    CHECK(kernel.largest_block(65536) == 0);
    CHECK(!kernel.check({16, 32, 0, 16}).ok());
    CHECK(kernel.opted_in(0, true).check({16, 32, 0, 16}).ok());
}

TEST_CASE("a rule that lacked a fact is a blind spot") {
    CHECK(contains(Kernel::described("sm_86", 32).check({1, 32}).blind_spots.at(0), "launch-bounds"));
}

TEST_CASE("a code is explained") { CHECK(contains(launchcheck::explain(701), "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES")); }

TEST_CASE("bad input is thrown, with its cause") {
    using doctest::Contains;
    CHECK_THROWS_WITH_AS(Kernel::described("sm_91", 32), Contains("sm_91"), std::runtime_error);
    CHECK_THROWS_WITH(Kernel::in_binary("t4", "/nowhere"), Contains("/nowhere: No such file"));
    CHECK_THROWS_WITH(Kernel::described("t4", 32).opted_in(70000), Contains("the most for this kernel is 65536"));
    CHECK_THROWS_WITH(Kernel::live(nullptr), "the function is null");
    CHECK_THROWS_WITH(launchcheck::explain(123456), Contains("no error 123456"));
}

TEST_CASE("a live kernel's verdicts are the driver's") {
    const auto outcome = execute({program("live_checks")}, {on_fake_driver});
    CHECK_MESSAGE(outcome.status == 0, outcome.out, outcome.err);
}
