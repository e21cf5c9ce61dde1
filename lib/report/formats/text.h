#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/report.h"

namespace launchcheck {

// "matmul.cu:31 in main".
std::string place_text(const Frame& frame);

// A finding as it first happens; the summary tells of its repeats.
std::string finding_text(const Finding& finding, bool colour);

// For formats that show its rule and severity by themselves. It has its count, and no end of line.
std::string finding_body(const Finding& finding);

// What is to be said of a report beside its findings.
struct Remark {
    Severity severity = Severity::note;
    std::string_view label;
    std::string body;
};
std::vector<Remark> remarks_on(const Report& report);

// "followed 3 of your 5 kernels to the end." Empty if there was no kernel.
std::string coverage_sentence(const Report& report);
std::string_view coverage_heading(const Report& report);

// Each own kernel that was not followed, with its reason and remedy. Where there are many, one line for each cause.
struct GapLine {
    std::string body;
    std::optional<Frame> location;
};
std::vector<GapLine> gap_lines(const Report& report);

// That sentence and those lines.
std::string coverage_text(const Report& report, bool colour);

// A table, with the most launched kernel first.
std::string stats_text(std::vector<KernelStats> stats, bool colour);

// "1 error in 4 launches."
std::string verdict_sentence(const Report& report);

// The remarks and that sentence.
std::string verdict_text(const Report& report, bool colour);

// All that follows the findings.
std::string summary_text(const Report& report, bool colour);

std::string report_text(const Report& report, bool colour);

}  // namespace launchcheck
