#include "check/allowance.h"

#include <doctest/doctest.h>

#include <ostream>

using namespace launchcheck;

namespace {

// Makes dry runs that use all that they are granted, for as long as there are any.
std::uint64_t spend_on(Allowance& allowance, Allowance::Request request) {
    std::uint64_t spent = 0;
    while (const auto steps = allowance.grant(request)) {
        allowance.charge_run(*steps);
        spent += *steps;
    }
    return spent;
}

}  // namespace

TEST_CASE("slight changes and other people's kernels leave half of the steps for what differs markedly") {
    Allowance allowance{Allowance::Size::usual};
    CHECK(allowance.grant({}) == 400000U);
    CHECK(spend_on(allowance, {Novelty::slight}) <= 1000000);
    CHECK(!allowance.grant({.novelty = Novelty::marked, .is_own = false}));
    CHECK(allowance.grant({.is_own = false}) == 20000U);
    CHECK(allowance.grant({Novelty::marked}) == 400000U);
}

TEST_CASE("with no steps left only a new own kernel gets a run, until launches have earned more") {
    Allowance allowance{Allowance::Size::usual};
    CHECK(spend_on(allowance, {Novelty::marked}) <= 2000000);
    allowance.charge_parsing();
    CHECK(allowance.grant({}) == 20000U);
    CHECK(!allowance.grant({.is_own = false}));
    const Allowance::Request again{.novelty = Novelty::marked, .last_steps = 5000};
    allowance.earn(19999);
    CHECK(!allowance.grant(again));
    allowance.earn(1);
    CHECK(allowance.grant(again) == 10000U);
}

TEST_CASE("a thorough run has more steps for an own kernel, unless that has used them all before") {
    Allowance allowance{Allowance::Size::unlimited};
    allowance.charge_run(1000000000);
    CHECK(allowance.grant({Novelty::slight}) == 20000000U);
    CHECK(allowance.grant({.is_own = false}) == 400000U);
    CHECK(allowance.grant({.ran_out = true}) == 400000U);
    CHECK(Allowance{Allowance::Size::thorough}.grant({}) == 20000000U);
}
