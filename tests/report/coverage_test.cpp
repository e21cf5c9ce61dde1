#include <doctest/doctest.h>

#include <ostream>

#include "model/text.h"
#include "report/formats/text.h"
#include "results/gate.h"
#include "results/tally.h"

using namespace launchcheck;

namespace {

KernelCoverage without_ptx(std::string kernel) { return {std::move(kernel), bounds_coverage(Gap{Reason::no_ptx})}; }

const KernelCoverage gather{
    "gather(float*, int*)",
    {Checked::partly, "index-from-data", "an index comes from memory", "Mend it.", Frame{"ops.cu", 41}}};

}  // namespace

TEST_CASE("coverage accounts for each own kernel, and counts the others") {
    Report report{.totals = {.other_kernels = 212},
                  .coverage = {{"add"}, gather, without_ptx("void scale<int>(int*)"), {"void scale<char>(char*)"}},
                  .providers = {"PyTorch", "cuBLAS"}};
    CHECK(coverage_text(report, false) ==
          "dry run: followed 2 of your 4 kernels to the end. 212 kernels of PyTorch and cuBLAS were checked against "
          "limits only.\n"
          "  gather (ops.cu:41): an index comes from memory. Mend it.\n"
          "  void scale<int>(int*): it has no PTX. Build it with -lineinfo, or run with --gpu-checks=all.\n");
    report.coverage.clear();
    report.totals.other_kernels_dry_run = 1;
    CHECK(coverage_text(report, false) ==
          "dry run: no kernel was your own. Of 212 kernels of PyTorch and cuBLAS, 1 was dry-run for errors and 211 "
          "were checked against limits only. --own PATTERN claims installed code. --gpu-checks=all checks any kernel's "
          "bounds.\n");
    report.totals = {
        .other_kernels = 212, .other_kernels_on_gpu = 210, .launches_patched = 300, .launches_not_patched = 9700};
    CHECK(
        coverage_text(report, false) ==
        "GPU checks: no kernel was your own. Of 212 kernels of PyTorch and cuBLAS, 210 were checked on the GPU. "
        "Machine code was patched in 300 of 10000 launches. A patch sees neither tensor stores nor an index that leads "
        "far into another buffer.\n");
    CHECK(coverage_text({}, false).empty());
}

TEST_CASE("hundreds of kernels take one line for each cause") {
    Report report{.coverage = {gather}};
    for (int i = 0; i < 300; ++i) report.coverage.push_back(without_ptx(format("k{}", i)));
    CHECK(
        coverage_text(report, false) ==
        "dry run: followed 0 of your 301 kernels to the end.\n"
        "  gather (ops.cu:41): an index comes from memory. Mend it.\n"
        "  k0, and 299 more kernels like it: it has no PTX. Build it with -lineinfo, or run with --gpu-checks=all.\n");
}

TEST_CASE("a kernel keeps the first of its worst results") {
    Tally tally;
    CHECK(tally.add(KernelCoverage{gather.kernel}));
    CHECK(tally.add(gather));
    CHECK(!tally.add(KernelCoverage{gather.kernel}));
    CHECK(!tally.add(KernelCoverage{gather.kernel, {Checked::partly, "pool"}}));
    REQUIRE(tally.report().coverage.size() == 1);
    CHECK(tally.report().coverage[0].bounds.cause == "index-from-data");
}

TEST_CASE("a kernel that there is no room for still fails --require-checked") {
    Tally tally;
    for (std::size_t i = 0; i < max_coverage + 10; ++i) tally.add(KernelCoverage{format("k{}", i)});
    tally.add(gather);
    CHECK(tally.report().coverage.size() == max_coverage + 1);
    apply_requirements(tally.report(), {.require_checked = true});
    CHECK(fails(tally.report(), FailOn::never));
}

TEST_CASE("a gap in the races alone is told apart, and does not fail --require-checked") {
    Report report{
        .totals = {.launches_passed_over = 2},
        .coverage = {{"add"}, {"scan", {}, PropertyCoverage{Checked::partly, "x", "it has flags", "Mend it."}}}};
    CHECK(coverage_text(report, false) ==
          "dry run: followed 1 of your 2 kernels to the end. In 1 more, the bounds were checked, but not all races. "
          "The dry runs passed over 2 launches.\n"
          "  scan: races may be missed, since it has flags. Mend it.\n");
    apply_requirements(report, {.require_checked = true});
    CHECK(report.unmet.empty());
}

TEST_CASE("--require-checked fails if kernels ran and none was the user's own") {
    Report report{.totals = {.other_kernels = 1}};
    apply_requirements(report, {.require_checked = true});
    CHECK(report.unmet.size() == 1);
    Report idle;
    apply_requirements(idle, {.require_checked = true});
    CHECK(idle.unmet.empty());
}
