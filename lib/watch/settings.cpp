#include "watch/settings.h"

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "report/output.h"

namespace launchcheck {
namespace {

std::string value_of(const char* variable) {
    const char* value = std::getenv(variable);
    return value ? value : "";
}

template <class Choice>
std::optional<Choice> choice_in(const char* variable) {
    const auto word = value_of(variable);
    if (word.empty()) return std::nullopt;
    try {
        return parse_choice<Choice>(variable, word);
    } catch (const InputError& error) {
        complain(text("{}; ignoring it", error.what()));
        return std::nullopt;
    }
}

}  // namespace

Settings Settings::from_environment() {
    Settings settings;
    settings.on_error = choice_in<OnError>(variable::on_error).value_or(settings.on_error);
    settings.faults = choice_in<Faults>(variable::faults).value_or(settings.faults);
    settings.dry_runs = choice_in<DryRuns>(variable::dry_run).value_or(settings.dry_runs);
    settings.cupti = choice_in<CuptiUse>(variable::cupti).value_or(settings.cupti);
    settings.cupti_path = value_of(variable::cupti_path);
    settings.records = value_of(variable::records);
    if (!settings.records.empty()) return settings;

    settings.fail_on = choice_in<FailOn>(variable::fail_on).value_or(settings.fail_on);
    // The program may change its directory before it ends.
    if (const auto output = value_of(variable::output); !output.empty())
        settings.output = std::filesystem::absolute(output);
    settings.format = format_for(choice_in<Format>(variable::format), settings.output);
    return settings;
}

}  // namespace launchcheck
