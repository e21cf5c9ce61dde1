#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/formats/formats.h"

namespace launchcheck {

// Where a report goes, and as what.
struct Destination {
    const Format* format = &text_format();
    std::string path;  // Empty for the terminal.

    bool is_text_on_terminal() const { return path.empty() && format->is_text(); }
};

// From the values of --format and --output, as docs/commands.md has them. There is always one. Throws InputError.
std::vector<Destination> destinations_of(const std::vector<const Format*>& formats,
                                         const std::vector<std::string>& outputs);

// Throws InputError if a report would replace a program, a source file, stdin, or a file that one of `inputs` names.
// An input is a word of a command line, which may hold several names, as in --config=FILE or FILE,FILE.
void refuse_overwriting(const std::vector<Destination>& destinations, const std::vector<std::string>& inputs);

// With %p as this process's id, %h as its host, %q{NAME} as that variable and %% as %. Throws InputError.
std::string expanded_name(std::string_view name);

// Whether a watched program's findings go to stderr as text, as they happen.
bool prints_text(const std::vector<Destination>& destinations);

}  // namespace launchcheck
