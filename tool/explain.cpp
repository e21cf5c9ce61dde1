#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <istream>
#include <sstream>
#include <utility>

#include "commands.h"
#include "devices/stored_device.h"
#include "errors/advice.h"
#include "errors/errors.h"
#include "limits/check.h"
#include "logs/line_reader.h"
#include "logs/mentions.h"
#include "progress.h"
#include "report/answers.h"
#include "results/tally.h"

namespace launchcheck {
namespace {

std::string excerpt_of(std::string_view line) {
    constexpr std::size_t width = 200;
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    // Frameworks put their own context first, and CUDA's words last.
    return line.size() <= width ? std::string{line} : format("...{}", line.substr(line.size() - width));
}

void count_mention(std::vector<ExplainedError>& errors, const Mention& mention, std::string_view line,
                   std::uint64_t number) {
    auto known = std::ranges::find(errors, mention.error->code, &ExplainedError::code);
    if (known == errors.end()) {
        known = errors.insert(errors.end(), explained(mention));
        known->occurrences = {0, number, excerpt_of(line)};
    }
    ++known->occurrences->count;
    known->ambiguous = known->ambiguous && mention.ambiguous;
}

void count_message(std::vector<ExplainedMessage>& messages, LoggedMessage& logged, const LogLine& line,
                   std::string_view as_written, std::uint64_t number) {
    constexpr std::size_t most_kept = 1000;  // Some names come from the log.
    auto& message = logged.explained;
    const auto known = std::ranges::find_if(
        messages, [&](const auto& each) { return each.name == message.name && each.source == message.source; });
    if (known != messages.end() && logged.is_detail) {
        if (known->notes.empty()) known->notes = logged.notes(line.lower());
    } else if (known != messages.end()) {
        ++known->occurrences->count;
    } else if (messages.size() < most_kept) {
        message.occurrences = {1, number, excerpt_of(as_written)};
        if (logged.notes) message.notes = logged.notes(line.lower());
        messages.push_back(std::move(message));
    }
}

// Streams and ranks interleave, so a fault may stand after what it caused.
void point_to_fault(Explained& log) {
    std::set<std::uint64_t> faults;
    for (const auto& each : log.messages) {
        if (each.is_fault) faults.insert(each.occurrences->first_line);
    }
    for (const auto& each : log.errors) {
        if (each.context_lost) faults.insert(each.occurrences->first_line);
    }
    for (auto& each : log.messages) {
        if (!each.may_follow_fault) continue;
        each.notes.push_back(
            !faults.empty()
                ? format("{} is probably only the messenger: line {} reports a fault on the GPU. Mend that first.",
                         each.source, *faults.begin())
                : format("{} may be only the messenger. It also says this after an earlier kernel has faulted.",
                         each.source));
    }
}

std::vector<Finding> judge_logged(const PrintedLaunch& logged, const std::optional<Device>& given) {
    const auto device = given.value_or(named_device("sm_90"));
    // A log does not show the opt-in, and frameworks make it.
    const Kernel kernel{.symbol = logged.kernel, .max_dynamic_shared = device.shared_per_block_opt_in};
    auto findings = judge({logged.launch, kernel, device}).findings;
    if (given) return findings;
    for (auto& finding : findings) {
        finding.device.clear();
        finding.notes.emplace_back("The log names no GPU, so these are the widest limits of any. --device names one.");
    }
    return findings;
}

// Each error in a log once, and the findings on the launches that it spells out. With no device, a launch is held only
// to limits that no current GPU exceeds.
Explained read_log(std::istream& log, const std::optional<Device>& device) {
    Explained result;
    Tally judged;
    LineReader reader;
    std::uint64_t latest_number = 0;
    for_each_line(log, [&](std::string_view as_written, std::uint64_t number) {
        if (number == 1) refuse_compressed(as_written);
        const auto number_before = std::exchange(latest_number, number);
        auto* const contents = reader.read(as_written);
        if (!contents) return;
        const auto& mentions = contents->errors;
        for (const auto& mention : mentions) count_mention(result.errors, mention, as_written, number);
        if (contents->wrapped_error)
            count_mention(result.errors, {contents->wrapped_error}, reader.line_before().text(), number_before);
        if (contents->message) count_message(result.messages, *contents->message, reader.line(), as_written, number);

        auto findings = contents->launch ? judge_logged(*contents->launch, device) : std::vector<Finding>{};
        std::ranges::move(contents->findings, std::back_inserter(findings));
        for (auto& finding : findings) {
            if (mentions.size() == 1) finding.cuda_error = mentions.front().error->name();
            finding.notes.push_back(format("The numbers are from line {}.", number));
            judged.add(finding);
        }
    });
    point_to_fault(result);
    result.findings = std::move(judged).result().findings;
    return result;
}

[[noreturn]] void refuse(const std::string& typed) {
    constexpr std::size_t longest_name = 80;
    std::vector<std::string_view> names;
    for (const auto& rule : rule_summaries()) names.push_back(rule.id);
    for (const auto& error : error_codes()) {
        for (const auto name : {error.driver_name, error.runtime_name, error.cuda_text}) {
            if (!name.empty()) names.push_back(name);
        }
    }
    const auto nearest = typed.size() <= longest_name ? nearest_name(typed, names) : std::nullopt;
    throw InputError{format("'{}' is no CUDA error, rule or file, and holds no error that we know{}",
                            typed.substr(0, longest_name), nearest ? format("; the nearest is '{}'", *nearest) : "")};
}

bool is_log(const std::string& path) {
    std::error_code ignored;
    return std::filesystem::exists(path, ignored) && !std::filesystem::is_directory(path, ignored);
}

Explained explain_file(const std::string& path, const std::optional<Device>& device) {
    return naming_file(path, [&] {
        const Progress progress{"reading " + path};
        std::ifstream file{path};
        if (!file) throw InputError{std::strerror(errno)};
        return read_log(file, device);
    });
}

Explained explain_typed(const std::string& typed, const std::optional<Device>& device) {
    if (typed == "-") {
        std::ios::sync_with_stdio(false);
        return read_log(std::cin, device);
    }
    if (const auto number = parse_error_number(typed)) return explain_number(*number);
    if (typed == "rules") return {.rules = rule_summaries()};
    for (const auto& rule : rule_summaries()) {
        if (squashed(rule.id) == squashed(typed)) return {.rules = {rule}};
    }
    for (const auto* error : {error_with_text(typed), error_named(typed)}) {
        if (error) return {.errors = {explained(Mention{error})}};
    }
    if (is_log(typed)) return explain_file(typed, device);
    // Someone who asks us about a line has said that it is CUDA's.
    for (const auto* lead : {"", "CUDA "}) {
        std::istringstream line{lead + typed};
        auto result = read_log(line, device);
        for (auto& error : result.errors) error.occurrences.reset();
        for (auto& message : result.messages) message.occurrences.reset();
        if (!result.errors.empty() || !result.messages.empty() || !result.findings.empty()) return result;
    }
    refuse(typed);
}

}  // namespace

int explain_command(const ExplainOptions& options) {
    const auto settings = parse_settings(options.common);
    if (options.words.empty() && isatty(STDIN_FILENO) != 0) {
        throw InputError{"explain needs an error's number, name or text, a rule, or a log on stdin"};
    }
    if (options.words.size() > 1 && std::ranges::all_of(options.words, is_log))
        throw InputError{"explain reads one file at a time; for several, use: cat FILE... | launchcheck explain"};
    const auto device = options.device ? std::optional{chosen_device(*options.device)} : std::nullopt;
    const auto result = explain_typed(options.words.empty() ? "-" : joined(options.words, " "), device);
    deliver(settings, STDOUT_FILENO, [&](const Format& printer, const Backdrop& backdrop) {
        if (printer.is_text()) return explained_text(result, backdrop.colour);
        return printer.is_json() ? to_json(result) : printer.render({.findings = result.findings}, backdrop);
    });
    return exit_status::clean;
}

}  // namespace launchcheck
