// What is made from the command line's own definition: the man page, the shells' completions, and the list of options
// that the Python module reads.

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace launchcheck {

inline constexpr std::string_view manual_argument = "--internal-manual";

struct OptionHelp {
    std::string name;   // With no dashes for a positional one.
    std::string value;  // Empty for a flag. Choices have | between them.
    std::string description;
    std::string variable;
    bool is_required = false;

    bool is_positional() const { return !name.starts_with('-'); }
};

struct CommandHelp {
    std::string name;
    std::string description;
    std::vector<OptionHelp> options;
    std::vector<CommandHelp> commands;
};

// `kind` is man, bash, zsh or options.
int print_manual(std::string_view kind, const CommandHelp& tool);

}  // namespace launchcheck
