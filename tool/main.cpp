// The command line. CLI11 is slow to compile, so this is the one file that sees it.

#include <CLI/CLI.hpp>

#include "commands.h"
#include "errors/errors.h"
#include "manual.h"
#include "preload.h"
#include "probes/worker.h"
#include "process/environment.h"
#include "process/output.h"

namespace launchcheck {
namespace {

constexpr const char* device_help =
    "A GPU's index, an architecture (sm_86, 8.6), a product (t4, h100-sxm), or a profile or listing (FILE, FILE:N)";

CLI::Option* add(CLI::App& command, const std::string& name, const std::string& value_name, Typed& value,
                 const std::string& help) {
    const auto store = [&value](const std::string& typed) { value = typed; };
    return command.add_option_function<std::string>(name, store, help)->type_name(value_name);
}

using Scope = Option::Scope;

// Adds the rows of the table of options that a command of this scope takes. Only `run` falls back on their variables.
void add_common(CLI::App& command, Scope scope, TypedOptions& typed) {
    for (const auto& option : options()) {
        if (option.scope > scope) continue;
        const std::string flag{option.flag};
        const std::string help{option.help};
        const auto store = [&typed, key = option.flag](const std::vector<std::string>& values) { typed[key] = values; };
        CLI::Option* added = nullptr;
        if (option.value_name.empty()) {
            added = command.add_flag(flag, help)->each([store](const std::string& value) { store({value}); });
        } else if (option.repeats) {
            added = command.add_option_function<std::vector<std::string>>(flag, store, help)->allow_extra_args(false);
        } else {
            added = command.add_option_function<std::string>(
                flag, [store](const std::string& value) { store({value}); }, help);
        }
        if (!option.value_name.empty()) added->type_name(option.value_name);
        if (scope == Scope::run && option.variable) added->envname(option.variable);
    }
}

// For a command whose answer has no form but text and JSON.
void add_plain_output(CLI::App& command, TypedOptions& typed) {
    add_common(command, Scope::any, typed);
    command.get_option("--format")->type_name("text|json");
}

CLI::App* add_run(CLI::App& app, RunOptions& options) {
    auto& run = *app.add_subcommand("run", "Run a program and explain its launches");
    add_common(run, Scope::run, options.common);
    run.add_option("PROGRAM", "The program and its arguments")->type_name("...");
    return &run;
}

CLI::App* add_report(CLI::App& app, MergeCommandOptions& options) {
    auto& report = *app.add_subcommand("report", "Merge, filter and convert saved results");
    report
        .add_option("PATH", options.paths, "A folder of --output-dir, a JSON report, a folder of those, or - for stdin")
        ->type_name("")
        ->required();
    add_common(report, Scope::job, options.common);
    report.add_flag("--all-jobs", options.all_jobs, "Merge every job in a folder, not only the latest");
    auto* write = add(report, "--write-suppressions", "FILE", options.write_suppressions,
                      "Add an entry to FILE for each error and warning that it does not cover");
    add(report, "--reason", "TEXT", options.reason, "The reason for those entries")->needs(write);
    return &report;
}

CLI::App* add_check(CLI::App& app, CheckOptions& options) {
    auto& check = *app.add_subcommand("check", "Judge one launch, with no GPU");
    add(check, "--device", "DEVICE", options.device, device_help);
    add(check, "--grid", "X[,Y[,Z]]", options.grid, "Blocks in the grid");
    add(check, "--block", "X[,Y[,Z]]", options.block, "Threads in a block");
    add(check, "--shared", "BYTES", options.shared, "Dynamic shared memory for a block");
    add(check, "--max-dynamic-shared", "BYTES", options.max_dynamic_shared,
        "The dynamic shared memory that the kernel has opted in to");
    add(check, "--cluster", "X[,Y[,Z]]", options.cluster, "Blocks in a cluster");
    check.add_flag("--non-portable-cluster", options.non_portable_cluster,
                   "The kernel allows clusters of over 8 blocks");
    check.add_flag("--cooperative", options.cooperative, "A cooperative launch");
    add(check, "--sms", "N", options.multiprocessors, "The device's number of multiprocessors");
    auto* binary = add(check, "--binary", "FILE", options.binary, "A cubin, fatbin, PTX file, program or library");
    add(check, "--kernel", "NAME", options.kernel, "The kernel in that file, if it holds several")->needs(binary);
    add(check, "--args", "LIST", options.arguments,
        "The kernel's arguments: buffer:BYTES, FILE.npy, a number, or ? if unknown, as in buffer:4000,1000")
        ->needs(binary);
    add(check, "--registers", "N", options.registers, "Registers for each thread, in place of the binary's");
    add(check, "--static-shared", "BYTES", options.static_shared, "Static shared memory, in place of the binary's");
    const auto typed = check.get_options([&](const CLI::Option* each) { return each != check.get_help_ptr(); });
    auto* saved = add(check, "--launch", "FILE", options.saved_launch,
                      "A launch that 'run --save-launches' has kept, in place of all options above");
    for (const auto* each : typed) saved->excludes(each->get_name());
    add_common(check, Scope::gate, options.common);
    return &check;
}

CLI::App* add_device(CLI::App& app, DeviceOptions& options) {
    auto& device =
        *app.add_subcommand("device", "Report the launch limits of this machine's GPUs, or of DEVICE; the default");
    device.add_option("DEVICE", options.devices, format("{}. Several are compared.", device_help))->type_name("");
    add_plain_output(device, options.common);
    return &device;
}

CLI::App* add_probe(CLI::App& app, ProbeOptions& options) {
    auto& probe = *app.add_subcommand("probe", "Find a GPU's real limits by launching kernels");
    probe.add_option("--device", options.device, "The GPU's index; default: 0")->type_name("N");
    probe
        .add_option(
            "--only", options.only,
            "Probe only some of: threads, block, grid, shared, registers, parameters, cluster, cooperative and local")
        ->delimiter(',')
        ->type_name("NAME,...");
    add_plain_output(probe, options.common);
    return &probe;
}

CLI::App* add_explain(CLI::App& app, ExplainOptions& options) {
    auto& explain = *app.add_subcommand("explain", "Explain an error code, a rule, or the errors in a log");
    explain
        .add_option("WHAT", options.words,
                    "A number, a name, CUDA's text, a rule, 'rules', a line, a file, or - for stdin")
        ->type_name("");
    add(explain, "--device", "DEVICE", options.device, "The GPU on which to judge the launches in a log");
    add_common(explain, Scope::any, options.common);
    return &explain;
}

CLI::App* add_inspect(CLI::App& app, InspectOptions& options) {
    auto& inspect =
        *app.add_subcommand("inspect", "List a binary's kernels, or say whether it runs on a GPU; read a core dump");
    inspect
        .add_option("FILE", options.files,
                    "A program, library, object, fatbin, cubin, PTX file, GPU core dump, wheel or folder")
        ->type_name("")
        ->required();
    inspect.add_option("--device", options.devices, format("{}. It may be repeated.", device_help))
        ->type_name("DEVICE")
        ->allow_extra_args(false);
    add(inspect, "--kernel", "NAME", options.kernel,
        "List only the kernels whose names hold NAME, in which * stands for any text");
    add_common(inspect, Scope::files, options.common);
    return &inspect;
}

// Moves the program and its arguments out of the words for `run`, so that none of them is taken for ours.
std::vector<std::string> take_program(const CLI::App& run, std::vector<std::string>& words) {
    std::size_t end = 1;
    while (end < words.size() && words[end].starts_with('-') && words[end] != "--") {
        const auto* option = run.get_option_no_throw(words[end]);
        end += option && option->get_expected_min() > 0 ? 2 : 1;
    }
    end = std::min(end, words.size());
    const auto first = end < words.size() && words[end] == "--" ? end + 1 : end;
    std::vector<std::string> program{words.begin() + static_cast<std::ptrdiff_t>(first), words.end()};
    words.resize(end);
    return program;
}

CommandHelp help_on(const CLI::App& command) {
    CommandHelp help{command.get_name(), command.get_description()};
    for (const auto* option : command.get_options()) {
        help.options.push_back({option->get_name(), option->get_expected_min() > 0 ? option->get_type_name() : "",
                                option->get_description(), option->get_envname(), option->get_required()});
    }
    for (const auto* each : command.get_subcommands({})) help.commands.push_back(help_on(*each));
    return help;
}

std::string for_shell(const std::string& word) {
    const bool is_plain = !word.empty() && word.find_first_of(" \t\n\"'\\$`&|;<>()[]{}*?!#~") == std::string::npos;
    return is_plain ? word : format("'{}'", replaced(word, "'", R"('\'')"));
}

// Someone who types `launchcheck python train.py` has left out `run`.
void refuse_unknown_command(const CommandHelp& tool, const std::vector<std::string>& words) {
    std::vector<std::string_view> names(tool.commands.size());
    std::ranges::transform(tool.commands, names.begin(), &CommandHelp::name);
    const auto& typed = words.front();
    if (std::ranges::count(names, typed) != 0) return;
    const auto nearest = is_program(typed) ? std::nullopt : nearest_name(typed, names);
    if (nearest) throw InputError{format("'{}' is no command; the nearest is '{}' (see --help)", typed, *nearest)};
    std::vector<std::string> quoted(words.size());
    std::ranges::transform(words, quoted.begin(), for_shell);
    throw InputError{format("'{}' is no command (see --help). To check a program, type: launchcheck run {}", typed,
                            joined(quoted, " "))};
}

// Any other word of the command line may name an input, whichever option or program it is for.
void protect_inputs(const CLI::App& command, std::vector<std::string> inputs) {
    TypedOptions outputs;
    for (const auto* option : command.get_options()) {
        if (option->count() == 0) continue;
        if (option->get_name() == "--output") {
            outputs["--output"] = option->results();
        } else if (option->get_name() == "--format") {
            outputs["--format"] = option->results();
        } else {
            std::ranges::copy(option->results(), std::back_inserter(inputs));
        }
    }
    if (outputs.contains("--output")) refuse_overwriting(parse_settings(outputs).destinations, inputs);
}

int dispatch(std::vector<std::string> words) {
    if (words.size() == 2 && words[0] == worker_argument) return serve_trials(std::stoi(words[1]));

    CLI::App app{"Tells which CUDA kernel launch went wrong, why, where, and what would work.", "launchcheck"};
    app.set_version_flag("--version", "launchcheck " LAUNCHCHECK_VERSION);
    app.require_subcommand(0, 1);
    RunOptions run_options;
    CheckOptions check_options;
    DeviceOptions device_options;
    ProbeOptions probe_options;
    ExplainOptions explain_options;
    InspectOptions inspect_options;
    MergeCommandOptions report_options;
    const auto* device = add_device(app, device_options);
    const auto* run = add_run(app, run_options);
    const auto* report = add_report(app, report_options);
    const auto* check = add_check(app, check_options);
    const auto* explain = add_explain(app, explain_options);
    const auto* inspect = add_inspect(app, inspect_options);
    const auto* probe = add_probe(app, probe_options);

    if (words.size() == 2 && words[0] == manual_argument) return print_manual(words[1], help_on(app));
    if (words.empty() || words.front().starts_with("--format") || words.front().starts_with("--output")) {
        words.insert(words.begin(), "device");
    }
    if (!words.front().starts_with('-')) refuse_unknown_command(help_on(app), words);
    if (words.front() == "run") run_options.command = take_program(*run, words);
    std::ranges::reverse(words);  // As CLI11 wants them.
    try {
        app.parse(words);
    } catch (const CLI::Success& help) {
        return app.exit(help);
    } catch (const CLI::ParseError& error) {
        throw InputError{format("{} (see --help)", error.what())};
    }
    for (const auto* command : app.get_subcommands()) protect_inputs(*command, run_options.command);
    if (*device) return device_command(device_options);
    if (*explain) return explain_command(explain_options);
    if (*inspect) return inspect_command(inspect_options);
    if (*probe) return probe_command(probe_options);
    if (*run) return run_command(run_options);
    if (*report) return report_command(report_options);
    if (*check) return check_command(check_options);
    throw InputError{"no command was given (see --help)"};
}

}  // namespace
}  // namespace launchcheck

int main(int argc, char** argv) {
    launchcheck::remember_start();
    try {
        return launchcheck::dispatch({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        launchcheck::complain(error.what());
        return launchcheck::exit_status::bad_input;
    }
}
