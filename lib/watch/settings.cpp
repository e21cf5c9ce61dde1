#include "watch/settings.h"

#include <filesystem>
#include <string_view>

#include "check/check.h"
#include "devices/stored_device.h"
#include "report/output.h"
#include "report/suppression_file.h"
#include "report/variables.h"

namespace launchcheck {
namespace {

// Calls `use` with the variable's value, if it has one.
template <class Use>
void with_variable(const char* name, Use use) {
    const auto value = value_of(name);
    try {
        if (!value.empty()) use(value);
    } catch (const InputError& error) {
        const std::string_view problem = error.what();
        complain(problem.starts_with(name) ? text("{}; ignoring it", problem)
                                           : text("{}: {}; ignoring it", name, problem));
    }
}

template <class Choice>
void read_choice(const char* name, Choice& choice) {
    with_variable(name, [&](const std::string& word) { choice = parse_choice<Choice>(name, word); });
}

void read_switch(const char* name, bool& is_on) {
    with_variable(name, [&](const std::string& word) { is_on = parse_switch(name, word); });
}

void read_reporting(Settings& settings) {
    read_choice(variable::fail_on, settings.gate.fail_on);
    read_switch(variable::require_launches, settings.gate.require_launches);
    read_switch(variable::require_coverage, settings.gate.require_coverage);
    read_switch(variable::quiet, settings.quiet);
    std::vector<Format> formats;
    with_variable(variable::format,
                  [&](const std::string& word) { formats = {parse_choice<Format>(variable::format, word)}; });
    settings.output = destinations_of(formats, {}).front();
    with_variable(variable::output,
                  [&](const std::string& name) { settings.output = destinations_of(formats, {name}).front(); });
    // The program may change its directory before it ends.
    if (auto& path = settings.output.path; !path.empty()) path = std::filesystem::absolute(path);
    with_variable(variable::output_dir, [&](const std::string& name) {
        settings.records = std::filesystem::absolute(expanded_name(name));
        std::error_code ignored;  // It shows when the record is begun.
        std::filesystem::create_directories(settings.records, ignored);
    });
}

}  // namespace

Settings Settings::from_environment() {
    Settings settings{.cupti_path = value_of(variable::cupti_path),
                      .root = SourceRoot{value_of(variable::source_root)},
                      .records = value_of(variable::records),
                      .run = value_of(variable::run)};
    read_choice(variable::on_error, settings.on_error);
    read_choice(variable::faults, settings.faults);
    read_choice(variable::dry_run, settings.dry_runs);
    read_choice(variable::cupti, settings.cupti);
    read_switch(variable::stats, settings.stats);
    with_variable(variable::also_on, [&](const std::string& list) { settings.also_on = stored_devices(list); });
    with_variable(variable::suppressions, [&](const std::string& file) {
        settings.suppressions = load_suppressions(file, rule_summaries(), settings.root);
    });
    if (settings.run.empty()) read_reporting(settings);
    return settings;
}

}  // namespace launchcheck
