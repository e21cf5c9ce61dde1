#include "dryrun/gaps.h"

#include <doctest/doctest.h>

#include <ostream>
#include <set>

#include "programs/fill_kernel.h"
#include "support/command.h"

using namespace launchcheck;
using launchcheck::testing::contains;

namespace {

KernelCoverage entry_after(Shortfall shortfall, Asker asker = Asker::usual_run) {
    return coverage_for(launchcheck::Outcome{.shortfall = std::move(shortfall)}, asker);
}

}  // namespace

TEST_CASE("an outcome with no shortfall was followed") {
    CHECK(coverage_for(launchcheck::Outcome{}, Asker::usual_run).checked == Checked::followed);
}

TEST_CASE("each shortfall has a cause of its own, a reason, a remedy and its line") {
    std::set<std::string> causes;
    for (int cause = 0; cause <= static_cast<int>(Shortfall::Cause::stuck); ++cause) {
        const auto entry = entry_after({static_cast<Shortfall::Cause>(cause), Frame{"ops.cu", 41}, "detail"});
        CHECK(entry.checked == Checked::partly);
        CHECK(causes.insert(entry.cause).second);
        CHECK(!entry.reason.empty());
        CHECK(entry.remedy.ends_with('.'));
        CHECK(entry.location == Frame{"ops.cu", 41});
    }
    CHECK(contains(entry_after({Shortfall::Cause::unseen_call, {}, "_Z4helpi"}).reason, "calls help(int)"));
}

TEST_CASE("a remedy is one that the user has not taken yet") {
    const Shortfall steps{Shortfall::Cause::out_of_steps};
    CHECK(contains(entry_after(steps).remedy, "--dry-run all"));
    CHECK(!contains(entry_after(steps, Asker::thorough_run).remedy, "--dry-run all"));
    const Shortfall argument{Shortfall::Cause::unknown_argument};
    CHECK(contains(entry_after(argument, Asker::check).remedy, "--args"));
    CHECK(!contains(entry_after(argument).remedy, "--args"));
}

TEST_CASE("PTX that is too large or cut short is not taken for none") {
    const std::string whole = fill_ptx;
    CHECK(ImageCode{Bytes{whole}}.code("fill", {9, 0}, 100).lack == KernelCode::Lack::too_large);
    const auto cut = whole.substr(0, whole.find("mul.wide"));
    const auto code = ImageCode{Bytes{cut}}.code("fill", {9, 0});
    CHECK(!code.program);
    CHECK(code.lack == KernelCode::Lack::unreadable);
}
