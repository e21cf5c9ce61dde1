// The command line. CLI11 is slow to compile, so this is the one file that sees it.

#include <CLI/CLI.hpp>

#include "commands.h"
#include "report/output.h"

namespace launchcheck {
namespace {

CLI::Option* add(CLI::App& command, const std::string& name, const std::string& value_name, Typed& value,
                 const std::string& help) {
    const auto store = [&value](const std::string& typed) { value = typed; };
    return command.add_option_function<std::string>(name, store, help)->type_name(value_name);
}

// With `variables`, each option falls back on its environment variable.
void add_report_options(CLI::App& command, ReportOptions& options, bool variables) {
    add(command, "--format", choices<Format>(), options.format, "Default: text, or json for an output file *.json")
        ->envname(variables ? variable::format : "");
    add(command, "--output", "FILE", options.output, "Write the report to FILE")
        ->envname(variables ? variable::output : "");
    add(command, "--fail-on", choices<FailOn>(), options.fail_on, "The least finding that exits with 1; default: error")
        ->envname(variables ? variable::fail_on : "");
}

CLI::App* add_run(CLI::App& app, RunOptions& options) {
    auto& run = *app.add_subcommand("run", "Run a program and explain its launches");
    add_report_options(run, options.report, true);
    add(run, "--on-error", choices<OnError>(), options.on_error,
        "Stop at the guilty launch, for a core dump (abort) or a debugger (trap)")
        ->envname(variable::on_error);
    add(run, "--cupti", choices<CuptiUse>(), options.cupti,
        "Watch a static runtime through CUPTI; by default only one older than 13")
        ->envname(variable::cupti);
    add(run, "--cupti-path", "PATH", options.cupti_path, "libcupti, or its folder")->envname(variable::cupti_path);
    run.add_option("PROGRAM", "The program and its arguments")->type_name("...");
    return &run;
}

CLI::App* add_check(CLI::App& app, CheckOptions& options) {
    auto& check = *app.add_subcommand("check", "Judge one launch, with no GPU");
    check.add_option("--device", options.device, "An architecture (sm_86, 8.6), a product (h100-sxm) or a GPU's index")
        ->type_name("DEVICE")
        ->required();
    check.add_option("--grid", options.grid, "Blocks in the grid")->type_name("X[,Y[,Z]]")->required();
    check.add_option("--block", options.block, "Threads in a block")->type_name("X[,Y[,Z]]")->required();
    add(check, "--shared", "BYTES", options.shared, "Dynamic shared memory for a block");
    add(check, "--max-dynamic-shared", "BYTES", options.max_dynamic_shared, "The kernel's opt-in");
    add(check, "--cluster", "X[,Y[,Z]]", options.cluster, "Blocks in a cluster");
    check.add_flag("--non-portable-cluster", options.non_portable_cluster,
                   "The kernel allows clusters of over 8 blocks");
    check.add_flag("--cooperative", options.cooperative, "A cooperative launch");
    add(check, "--sms", "N", options.multiprocessors, "The device's number of multiprocessors");
    auto* binary = add(check, "--binary", "FILE", options.binary, "A cubin, fatbin, PTX file, program or library");
    add(check, "--kernel", "NAME", options.kernel, "The kernel in that file, if it holds several")->needs(binary);
    add(check, "--registers", "N", options.registers, "Registers a thread, in place of the binary's");
    add(check, "--static-shared", "BYTES", options.static_shared, "Static shared memory, in place of the binary's");
    add_report_options(check, options.report, false);
    return &check;
}

// Moves the program and its arguments out of the words for `run`, so that none of them is taken for ours. Every option
// of `run` but --help has a value.
std::vector<std::string> take_program(std::vector<std::string>& words) {
    std::size_t end = 1;
    while (end < words.size() && words[end].starts_with('-') && words[end] != "--") {
        end += words[end].find('=') == std::string::npos ? 2 : 1;
    }
    end = std::min(end, words.size());
    const auto first = end < words.size() && words[end] == "--" ? end + 1 : end;
    std::vector<std::string> program{words.begin() + static_cast<std::ptrdiff_t>(first), words.end()};
    words.resize(end);
    return program;
}

int dispatch(std::vector<std::string> words) {
    CLI::App app{"Tells which CUDA kernel launch went wrong, why, where, and what would work.", "launchcheck"};
    app.set_version_flag("--version", "launchcheck " LAUNCHCHECK_VERSION);
    app.require_subcommand(0, 1);
    RunOptions run_options;
    CheckOptions check_options;
    const auto* run = add_run(app, run_options);
    const auto* check = add_check(app, check_options);

    if (words.empty()) words = {"--help"};
    if (words.front() == "run") run_options.command = take_program(words);
    std::ranges::reverse(words);  // As CLI11 wants them.
    try {
        app.parse(words);
    } catch (const CLI::Success& help) {
        return app.exit(help);
    } catch (const CLI::ParseError& error) {
        throw InputError{text("{} (see --help)", error.what())};
    }
    if (*run) return run_command(run_options);
    if (*check) return check_command(check_options);
    throw InputError{"no command was given (see --help)"};
}

}  // namespace
}  // namespace launchcheck

int main(int argc, char** argv) {
    try {
        return launchcheck::dispatch({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        launchcheck::complain(error.what());
        return launchcheck::exit_status::bad_input;
    }
}
