#include "manual.h"

#include <unistd.h>

#include "commands.h"
#include "devices/built_in.h"
#include "limits/check.h"
#include "model/input.h"
#include "model/text.h"
#include "process/output.h"

namespace launchcheck {
namespace {

std::string roff(std::string_view plain) { return "\\&" + replaced(replaced(plain, "\\", "\\e"), "-", "\\-"); }

std::string man_section(const CommandHelp& command) {
    auto usage = format("launchcheck {} [OPTIONS]", command.name);
    std::string options;
    for (const auto& option : command.options) {
        if (option.name == "--help") continue;
        const auto head =
            option.is_positional() ? option.name : std::string{trimmed(format("{} {}", option.name, option.value))};
        if (option.is_required || option.is_positional())
            usage += option.is_required || command.name == "run" ? " " + head : format(" [{}]", head);
        options += format(".TP\n\\fB{}\\fR\n{}\n", roff(head), roff(option.description));
        if (!option.variable.empty()) options += format("({})\n", option.variable);
    }
    return format(".SS {}\n{}.\n{}", roff(usage), roff(command.description), options);
}

std::string man_page(const CommandHelp& tool) {
    auto page = format(R"(.TH LAUNCHCHECK 1 "" "launchcheck {}"
.SH NAME
launchcheck \- explain CUDA kernel launches that go wrong
.SH SYNOPSIS
.B launchcheck
[COMMAND] [OPTIONS]
.SH DESCRIPTION
{}
It needs no rebuild of the program.
With LD_PRELOAD=liblaunchcheck.so and no command, the variables named below do the work of the options of run.
.SH COMMANDS
)",
                       LAUNCHCHECK_VERSION, roff(tool.description));
    for (const auto& command : tool.commands) page += man_section(command);
    page += ".SH RULES\n";
    for (const auto& rule : rule_summaries())
        page += format(".TP\n\\fB{}\\fR\n{}\n", roff(rule.id), roff(rule.summary));
    return page + R"(.SH EXIT STATUS
0 if all is well, 1 for findings or a requirement that is not met, and 2 for bad usage or input.
For run, the program's own failure wins, and 125 to 127 mean what they mean for env(1).
.SH SEE ALSO
The manual in share/doc/launchcheck, below the same prefix as this page.
)";
}

// What a shell may offer for an option's value, with spaces between.
std::string words_to_offer(const OptionHelp& option) {
    if (option.value.find('|') != std::string::npos) return replaced(option.value, "|", " ");
    std::vector<std::string> words;
    if (option.value.starts_with("DEVICE") || option.name == "DEVICE") {
        for (const auto& product : built_in_products()) {
            if (!product.id.empty()) words.emplace_back(product.id);
        }
        for (const auto capability : built_in_capabilities()) words.push_back(architecture_name(capability));
    }
    if (option.name == "WHAT") {
        for (const auto& rule : rule_summaries()) words.emplace_back(rule.id);
    }
    return joined(words, " ");
}

std::string bash_completion(const CommandHelp& tool) {
    std::string names;
    std::string values;
    std::string others;
    for (const auto& command : tool.commands) {
        names += command.name + ' ';
        std::string options;
        for (const auto& option : command.options) {
            if (option.is_positional()) {
                others +=
                    format("        {}:|{}:[!-]*) words='{}' ;;\n", command.name, command.name, words_to_offer(option));
                continue;
            }
            options += option.name + ' ';
            if (!option.value.empty())
                values += format("        {}:{}) words='{}' ;;\n", command.name, option.name, words_to_offer(option));
        }
        others += format("        {}:*) words='{}' ;;\n", command.name, trimmed(options));
    }
    return format(R"(# shellcheck shell=bash
_launchcheck() {{
    local current=${{COMP_WORDS[COMP_CWORD]}} words='{}--help --version'
    ((COMP_CWORD == 1)) || case ${{COMP_WORDS[1]}}:${{COMP_WORDS[COMP_CWORD - 1]}} in
{}        *) case ${{COMP_WORDS[1]}}:$current in
{}        esac ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -o bashdefault -F _launchcheck launchcheck
)",
                  names, values, others);
}

std::string zsh_text(std::string_view plain) {
    return replaced(replaced(replaced(plain, "'", "'\\''"), ":", "\\:"), "]", "\\]");
}

std::string zsh_argument(const OptionHelp& option) {
    if (option.name == "PROGRAM") return "'(-)*::program:_normal'";
    const auto words = words_to_offer(option);
    const bool takes_files = option.is_positional() || contains_any(option.value, {"FILE", "DIR", "PATH"});
    const auto action = !words.empty() ? format("({})", words) : takes_files ? "_files" : " ";
    if (option.is_positional()) return format("'*:{}:{}'", option.name, action);
    return format("'*{}[{}]{}'", option.name, zsh_text(option.description),
                  option.value.empty() ? "" : format(":{}:{}", option.value, action));
}

std::string zsh_completion(const CommandHelp& tool) {
    std::string names;
    std::string cases;
    for (const auto& command : tool.commands) {
        names += format("    '{}:{}'\n", command.name, zsh_text(command.description));
        cases += format("    {}) _arguments", command.name);
        for (const auto& option : command.options) cases += " \\\n        " + zsh_argument(option);
        cases += " ;;\n";
    }
    return format(R"(#compdef launchcheck
local -a subcommands=(
{})
if ((CURRENT == 2)); then
    _describe command subcommands
    return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                  names, cases);
}

// A line for each: its command, its name and its value's name, with tabs between. A program cannot read --help instead,
// since that is laid out differently by each version of CLI11.
std::string option_list(const CommandHelp& tool) {
    std::string lines;
    for (const auto& command : tool.commands) {
        for (const auto& option : command.options) {
            if (option.name != "--help") lines += format("{}\t{}\t{}\n", command.name, option.name, option.value);
        }
    }
    return lines;
}

std::string manual(std::string_view kind, const CommandHelp& tool) {
    if (kind == "man") return man_page(tool);
    if (kind == "bash") return bash_completion(tool);
    if (kind == "zsh") return zsh_completion(tool);
    if (kind == "options") return option_list(tool);
    throw InputError{format("there is no manual for '{}'", kind)};
}

}  // namespace

int print_manual(std::string_view kind, const CommandHelp& tool) {
    return write_all(STDOUT_FILENO, manual(kind, tool)) ? exit_status::clean : exit_status::bad_input;
}

}  // namespace launchcheck
