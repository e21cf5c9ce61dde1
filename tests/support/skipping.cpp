// Suites that end in a skip, for python/test_skips.py.

#include <doctest/doctest.h>

#include <stdexcept>

#include "support/command.h"

TEST_CASE("passes") { CHECK(true); }
TEST_CASE("fails") { CHECK(false); }
TEST_CASE("throws") { throw std::runtime_error{"meant"}; }
TEST_CASE("skips") { launchcheck::testing::skip("meant"); }

TEST_CASE("fails and skips") {
    CHECK(false);
    launchcheck::testing::skip("meant");
}
