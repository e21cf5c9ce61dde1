// JUnit XML, as the schema of Jenkins's xUnit plugin has it: a test case for each finding, and one for the whole job.

#include "model/symbol.h"
#include "report/formats/formats.h"
#include "report/formats/text.h"

namespace launchcheck {
namespace {

class JunitSuite {
public:
    void passed(std::string_view group, std::string_view name, std::string_view body) {
        add(group, name, format("<system-out>{}</system-out>", as_xml(body)));
    }

    void failed(std::string_view group, std::string_view name, std::string_view message, std::string_view body) {
        ++failures_;
        add(group, name,
            format(R"(<failure type="{}" message="{}">{}</failure>)", attribute(group), attribute(message),
                   as_xml(body)));
    }

    void skipped(std::string_view group, std::string_view name, std::string_view reason) {
        ++skips_;
        add(group, name, format(R"(<skipped message="{}"/>)", attribute(reason)));
    }

    std::string str() const {
        return format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="launchcheck" tests="{}" failures="{}" errors="0" skipped="{}">
{}  </testsuite>
</testsuites>
)",
                      tests_, failures_, skips_, cases_);
    }

private:
    static std::string attribute(std::string_view value) { return as_xml(printable(value)); }

    void add(std::string_view group, std::string_view name, std::string_view content) {
        ++tests_;
        // GitLab shows only one of the cases that have the same names.
        const auto earlier = names_[format("{} {}", group, name)]++;
        cases_ += format("    <testcase classname=\"launchcheck.{}\" name=\"{}{}\">\n      {}\n    </testcase>\n",
                         attribute(group), attribute(name), earlier == 0 ? "" : format(" ({})", earlier + 1), content);
    }

    std::string cases_;
    std::map<std::string, std::size_t> names_;
    std::size_t tests_ = 0;
    std::size_t failures_ = 0;
    std::size_t skips_ = 0;
};

std::string case_name(const Finding& finding) {
    auto name = finding.kernel.empty() ? finding.rule : shortened(finding.kernel, kernel_name_width);
    if (const auto* anchor = anchor_of(finding)) name += " at " + place_text(*anchor);
    return finding.on_other_device ? format("{} on {}", name, finding.device) : name;
}

}  // namespace

std::string to_junit(const Report& report, const Backdrop& backdrop) {
    // With --fail-on never it is this file that is the gate.
    const auto threshold = backdrop.fail_on == FailOn::never ? FailOn::error : backdrop.fail_on;
    JunitSuite suite;
    for (const auto& each : report.findings) {
        const auto finding = backdrop.root.relative(each);
        if (finding.is_suppressed()) {
            suite.skipped(finding.rule, case_name(finding), finding.suppressed_for);
        } else if (fails(finding.severity, threshold)) {
            suite.failed(finding.rule, case_name(finding), finding.message, finding_body(finding));
        } else {
            suite.passed(finding.rule, case_name(finding), finding_body(finding));
        }
    }
    const auto summary = coverage_text(report, false) + verdict_text(report, false);
    if (report.unmet.empty() && !dropped_a_failure(report.totals, threshold)) {
        suite.passed("job", "launches were checked", summary);
    } else {
        suite.failed("job", "launches were checked",
                     report.unmet.empty() ? "findings were dropped" : report.unmet.front(), summary);
    }
    return suite.str();
}

}  // namespace launchcheck
