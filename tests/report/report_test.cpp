#include <doctest/doctest.h>

#include <ostream>

#include "report/formats/text.h"
#include "report/page.h"
#include "results/gate.h"
#include "results/tally.h"
#include "support/command.h"
#include "support/example_finding.h"

using namespace launchcheck;
using namespace launchcheck::testing;

TEST_CASE("a report as text") {
    CHECK(report_text({.totals = {.launches = 4, .refused = 1}, .findings = {example()}, .ending = Ending{}}, false) ==
          "error[block-threads]: a block of 1056 threads is over the limit of 1024\n"
          "  --> matmul.cu:31 in main\n"
          "  --> from Python, train.py:5 in step\n"
          "   | multiply(float*)\n"
          "   | <<<grid (1, 1, 1), block (33, 32, 1)>>> on sm_90\n"
          "   = 33 x 32 x 1 = 1056.\n"
          "   = An earlier call.\n"
          "     --> setup.cu:7\n"
          " fix: Launch less.\n"
          "\n"
          "launchcheck: 1 error in 4 launches. The program exited with 0, although 1 launch never ran.\n");
}

TEST_CASE("each place shows its line, with a mark under the launch or else under the code") {
    auto finding = example();
    finding.site.stack[0].source = "größe<<<1, dim3(33, 32)>>>(x);";
    finding.site.python->source = "f(\033x)  # Why?";
    finding.related[0].location->source = "a = b >> 1; // <<<no>>>";
    const auto shown = finding_text(finding, false);
    CHECK(contains(shown,
                   "  --> matmul.cu:31 in main\n"
                   "      31 | größe<<<1, dim3(33, 32)>>>(x);\n"
                   "         |      ^^^^^^^^^^^^^^^^^^^^^\n"
                   "  --> from Python, train.py:5 in step\n"
                   "      5 | f(\\x1bx)  # Why?\n"
                   "        | ^^^^^^^^\n"));
    CHECK(contains(shown,
                   "     --> setup.cu:7\n"
                   "         7 | a = b >> 1; // <<<no>>>\n"
                   "           | ^^^^^^^^^^^\n"));
}

TEST_CASE("a hostile name stays text") {
    auto finding = example();
    finding.kernel = "a\033[2J\n\"{}\xff größe \xc2\x9b";
    CHECK(contains(finding_text(finding, false), "a\\x1b[2J\\x0a\"{}\\xff größe \\xc2\\x9b\n"));
}

TEST_CASE("a long line breaks between words, but not within brackets") {
    CHECK(wrapped(std::string(100, 'a') + " (1, 2, 3) b", 4) == std::string(100, 'a') + "\n    (1, 2, 3) b");
}

TEST_CASE("an error that was dropped fails, and a note does not") {
    Tally tally{{}, 1};
    tally.add({.rule = "failed-call", .severity = Severity::note});
    tally.add({.rule = "stale-error", .severity = Severity::note});
    CHECK(!fails(tally.report(), FailOn::warning));
    tally.add(example());
    CHECK(fails(tally.report(), FailOn::error));
    CHECK(contains(summary_text(tally.report(), false),
                   "dropped: 2 findings that could not be recorded, with 1 error and 0 warnings"));
}
