#include "settings/settings.h"

#include <filesystem>
#include <fstream>
#include <string_view>

#include "limits/check.h"
#include "process/environment.h"
#include "process/output.h"
#include "settings/options.h"

namespace launchcheck {

namespace {

std::vector<std::string> own_inputs() {
    std::vector<std::string> words{value_of("LAUNCHCHECK_SUPPRESSIONS")};
    std::ifstream command{"/proc/self/cmdline"};
    while (std::getline(command, words.emplace_back(), '\0')) {
    }
    return words;
}

}  // namespace

Backdrop Settings::backdrop() const { return {root, rule_summaries(), gate.fail_on}; }

Settings Settings::from_environment() {
    Settings settings{.gate = {FailOn::never}, .records = value_of(records_variable), .run = value_of(run_variable)};
    for (const auto& option : options()) {
        const auto value = option.variable ? value_of(option.variable) : "";
        if (value.empty() || (!settings.run.empty() && !option.hand_on)) continue;
        try {
            option.parse(settings, {option.variable, {value}});
        } catch (const InputError& error) {
            const std::string_view problem = error.what();
            complain(problem.starts_with(option.variable) ? format("{}; ignoring it", problem)
                                                          : format("{}: {}; ignoring it", option.variable, problem));
        }
    }
    try {
        if (!settings.destinations.front().path.empty()) refuse_overwriting(settings.destinations, own_inputs());
    } catch (const InputError& error) {
        complain(format("LAUNCHCHECK_OUTPUT: {}; ignoring it", error.what()));
        settings.destinations = {{}};
    }
    // The program may change its directory before it ends.
    if (auto& path = settings.destinations.front().path; !path.empty()) path = std::filesystem::absolute(path);
    if (!settings.output_dir.empty()) {
        settings.records = std::filesystem::absolute(settings.output_dir);
        std::error_code ignored;  // It shows when the record is begun.
        std::filesystem::create_directories(settings.records, ignored);
    }
    return settings;
}

bool environment_is_verbose() { return switch_named(value_of(verbose_variable)).value_or(false); }

}  // namespace launchcheck
