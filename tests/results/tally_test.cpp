#include "results/tally.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <ostream>
#include <random>

#include "results/gate.h"
#include "support/command.h"
#include "support/example_finding.h"

using namespace launchcheck;
using namespace launchcheck::testing;

namespace {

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
