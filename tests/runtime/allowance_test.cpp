#include <doctest/doctest.h>

#include <ostream>

#include "runtime/sampler.h"

using namespace launchcheck;

namespace {

// Makes dry runs that use all that they are granted, for as long as there are any.
std::uint64_t spend_on(Budget& budget, Budget::Request request) {
    std::uint64_t spent = 0;
    while (const auto steps = budget.grant(request)) {
        budget.charge_run(*steps);
        spent += *steps;
    }
    return spent;
}

}  // namespace

TEST_CASE("slight changes and other people's kernels leave half of the steps for what differs markedly") {
    Budget budget{Budget::Size::usual};
    CHECK(budget.grant({}) == 400000U);
    CHECK(spend_on(budget, {Novelty::slight}) <= 1000000);
    CHECK(!budget.grant({.novelty = Novelty::marked, .is_own = false}));
    CHECK(budget.grant({.is_own = false}) == 20000U);
    CHECK(budget.grant({Novelty::marked}) == 400000U);
}

TEST_CASE("with no steps left only a new own kernel gets a run, until launches have earned more") {
    Budget budget{Budget::Size::usual};
    CHECK(spend_on(budget, {Novelty::marked}) <= 2000000);
    budget.charge_parsing();
    CHECK(budget.grant({}) == 20000U);
    CHECK(!budget.grant({.is_own = false}));
    const Budget::Request again{.novelty = Novelty::marked, .last_steps = 5000};
    budget.earn(19999);
    CHECK(!budget.grant(again));
    budget.earn(1);
    CHECK(budget.grant(again) == 10000U);
}

TEST_CASE("a thorough run has more steps for an own kernel, unless that has used them all before") {
    Budget budget{Budget::Size::unlimited};
    budget.charge_run(1000000000);
    CHECK(budget.grant({Novelty::slight}) == 20000000U);
    CHECK(budget.grant({.is_own = false}) == 400000U);
    CHECK(budget.grant({.ran_out = true}) == 400000U);
    CHECK(Budget{Budget::Size::thorough}.grant({}) == 20000000U);
}
