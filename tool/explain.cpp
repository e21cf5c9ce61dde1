#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "commands.h"
#include "device_choice.h"
#include "errors/codes.h"
#include "json/documents.h"
#include "limits/check.h"
#include "log_reading.h"
#include "progress.h"
#include "report/pages/answers.h"
#include "reporting.h"

namespace launchcheck {
namespace {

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
    try {
        const Progress progress{"reading " + path};
        std::ifstream file{path};
        if (!file) throw InputError{std::strerror(errno)};
        return read_log(file, device);
    } catch (const InputError& error) {
        throw InputError{format("{}: {}", path, error.what())};
    }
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
        for (auto& error : result.errors) error.sightings.reset();
        for (auto& message : result.messages) message.sightings.reset();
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
