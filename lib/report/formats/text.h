// A report as text, and the sentences and rows of it that the other formats show too.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/report.h"

namespace launchcheck {

inline constexpr std::size_t kernel_name_width = 100;

// "matmul.cu:31 in main".
std::string place_text(const Frame& frame);

// A finding as it first happens; the summary tells of its repeats.
std::string finding_text(const Finding& finding, bool colour);

// For formats that show the rule, severity and source by themselves. The text has the count, and no line end.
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

// The coverage's sentence, and its lines for the gaps.
std::string coverage_text(const Report& report, bool colour);

// "2 blocks per SM, 64 of 64 warps (100%), limited by warps".
std::string occupancy_sentence(const Occupancy& occupancy);
std::vector<std::string> usage_notes(const Usage& usage);

// The most launched kernel is first.
std::vector<KernelStats> by_launches(std::vector<KernelStats> stats);
// A heading, and a row for each kernel.
std::vector<std::vector<std::string>> stats_rows(const std::vector<KernelStats>& stats);
std::string stats_text(const std::vector<KernelStats>& stats, bool colour);

// "1 error in 4 launches."
std::string verdict_sentence(const Report& report);

// The remarks, and the verdict's sentence.
std::string verdict_text(const Report& report, bool colour);

// All that follows the findings.
std::string summary_text(const Report& report, bool colour);

std::string report_text(const Report& report, bool colour);

// What people are shown of a finding below its message. Text and HTML each give it their own look.
struct Detail {
    enum class Kind : std::uint8_t { place, short_place, fact, note, suspect, more_suspects, fix };

    Kind kind{};
    std::string body;
    bool is_nested = false;        // A part of the note or the suspect before it.
    const Frame* frame = nullptr;  // For a place. Points into the finding.
};

std::vector<Detail> details_of(const Finding& finding);

// A line of source, made printable and cut around the part that matters.
struct MarkedSource {
    std::string before;
    std::string marked;
    std::string after;
};

// A launch's <<<...>>> is underlined, or else all the code.
MarkedSource marked_source(const Frame& frame);

}  // namespace launchcheck
