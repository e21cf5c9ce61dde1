#include "report/pages/explained_text.h"

#include "model/names.h"
#include "report/formats/text.h"
#include "report/page.h"

namespace launchcheck {
namespace {

void add_sightings(Page& page, const std::optional<Sightings>& seen) {
    if (!seen) return;
    page.line(style::margin, "  --> ",
              text("line {}{}", seen->first_line, seen->count == 1 ? "" : text(", and {} more", seen->count - 1)));
    page.line(style::margin, "   | ", seen->excerpt);
}

void add_message(Page& page, const ExplainedMessage& message) {
    page.headline(style::by_severity.back(), text("From {}", message.source), message.name);
    add_sightings(page, message.sightings);
    page.paragraph(style::margin, "   = ", message.meaning);
    for (const auto& note : message.notes) page.paragraph(style::margin, "   = ", note);
    if (!message.next_command.empty()) page.line(style::good, "next: ", message.next_command);
    page.blank_line();
}

void add_error(Page& page, const ExplainedError& error) {
    const auto also =
        error.runtime_name.empty() || error.runtime_name == error.name ? "" : text(", {}", error.runtime_name);
    page.headline(style::by_severity.back(), text("{}{} ({})", error.name, also, error.code),
                  error.cuda_text.empty() ? "it has no text" : text("\"{}\"", error.cuda_text));
    add_sightings(page, error.sightings);
    const auto note = [&](std::string_view sentence) { page.paragraph(style::margin, "   = ", sentence); };
    if (error.by_old_number)
        note(text("The runtime gave it the number {} up to CUDA 10.0.", error.old_code.value_or(0)));
    if (error.ambiguous) {
        note(error.by_old_number ? "That number is ambiguous: this is its meaning only for so old a runtime."
                                 : "That number is ambiguous: this is its meaning for the driver, and for the runtime "
                                   "from CUDA 10.1 on.");
    }
    note(error.meaning);
    if (error.context_lost) {
        note(
            "The context is lost: every later call fails in the same way, until the process ends. The call that "
            "returned this is usually only the messenger for an earlier kernel.");
    } else if (!error.causes.empty()) {
        note("The context is not lost: later calls can succeed.");
    }
    if (!error.causes.empty()) note("Likely causes, in order:");
    for (std::size_t i = 0; i < error.causes.size(); ++i) {
        const auto& [cause, rule] = error.causes[i];
        page.paragraph(style::margin, text("     {}. ", i + 1),
                       rule.empty() ? std::string{cause} : text("{} [{}]", cause, rule));
    }
    if (!error.next_command.empty()) page.line(style::good, "next: ", error.next_command);
    page.blank_line();
}

void add_example(Page& page, const std::vector<std::string>& lines) {
    if (lines.empty()) return;
    page.blank_line();
    for (const auto& line : lines) {
        if (line.empty()) {
            page.blank_line();
        } else {
            page.line(line.front() == '+' ? style::good : style::by_severity.back(), text("   {} ", line.front()),
                      line.substr(1));
        }
    }
    page.blank_line();
}

}  // namespace

std::string explained_text(const Explained& explained, bool colour) {
    Page page{colour};
    for (const auto& error : explained.errors) add_error(page, error);
    for (const auto& message : explained.messages) add_message(page, message);
    for (const auto& rule : explained.rules) {
        page.paragraph(style::by_severity.at(static_cast<std::size_t>(rule.severity)),
                       text("{}[{}]: ", name_of(rule.severity), rule.id), rule.summary);
        if (explained.rules.size() > 1) continue;
        add_example(page, rule.example);
        for (const auto& paragraph : rule.details) page.paragraph(style::margin, "   = ", paragraph);
        page.line(style::good, "next: ", "launchcheck run PROGRAM");
        page.blank_line();
    }
    auto result = page.str();
    for (const auto& finding : explained.findings) result += finding_text(finding, colour);
    if (result.empty()) return "No CUDA error was found.\n";
    if (result.ends_with("\n\n")) result.pop_back();
    return result;
}

}  // namespace launchcheck
