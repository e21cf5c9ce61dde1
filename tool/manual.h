// The man page and the shells' completions, which the build makes from the command line's own definition.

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

// `kind` is man, bash or zsh.
int print_manual(std::string_view kind, const CommandHelp& tool);

}  // namespace launchcheck
