#include "settings/destination.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "model/input.h"
#include "process/environment.h"
#include "process/output.h"

namespace launchcheck {
namespace {

const Format* format_for_file(std::string_view path) {
    const Format* best = &text_format();
    std::size_t longest = 0;
    for (const auto& printer : formats()) {
        for (const auto ending : printer.endings) {
            if (ending.size() <= longest || !path.ends_with(ending)) continue;
            best = &printer;
            longest = ending.size();
        }
    }
    return best;
}

Destination destination_of(const Format* printer, std::string_view output) {
    for (const auto& each : formats()) {
        if (printer || !output.starts_with(format("{}:", each.name))) continue;
        printer = &each;
        output.remove_prefix(each.name.size() + 1);
    }
    return {printer ? printer : format_for_file(output), output == "-" ? "" : expanded_name(output)};
}

// Some file systems call every file executable, so the name of a report is trusted.
bool is_executable(const std::string& path) {
    const bool is_named_as_report =
        !format_for_file(path)->is_text() || path.ends_with(".txt") || path.ends_with(".log");
    return !is_named_as_report && access(path.c_str(), X_OK) == 0;
}

bool is_named_in(const std::string& word, const std::string& path) {
    const auto parts = replaced(replaced(word, "=", ","), ":", ",");
    auto names = split(parts, ',');
    names.insert(names.end(), {word, std::string_view{word}.substr(word.find('=') + 1)});
    return std::ranges::any_of(names, [&](std::string_view name) {
        std::error_code missing;
        return std::filesystem::equivalent(name, path, missing);
    });
}

}  // namespace

std::vector<Destination> destinations_of(const std::vector<const Format*>& formats,
                                         const std::vector<std::string>& outputs) {
    if (outputs.empty() && formats.size() <= 1) return {{formats.empty() ? &text_format() : formats.front()}};
    if (!formats.empty() && formats.size() != outputs.size()) {
        throw InputError{
            format("{} cannot be paired with {}; name each format as in --output sarif:FILE --output github:-",
                   counted(formats.size(), "format"), counted(outputs.size(), "output"))};
    }
    std::vector<Destination> destinations;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
        auto added = destination_of(formats.empty() ? nullptr : formats[i], outputs[i]);
        if (!added.path.empty() &&
            std::ranges::find(destinations, added.path, &Destination::path) != destinations.end())
            throw InputError{format("two reports would go to {}", added.path)};
        destinations.push_back(std::move(added));
    }
    return destinations;
}

void refuse_overwriting(const std::vector<Destination>& destinations, const std::vector<std::string>& inputs) {
    for (const auto& destination : destinations) {
        const auto& path = destination.path;
        if (std::error_code missing; !std::filesystem::is_regular_file(path, missing) || is_stream(path)) continue;
        const auto names_it = [&](const std::string& word) { return is_named_in(word, path); };
        const auto* what = std::ranges::any_of(inputs, names_it) || names_it("/dev/stdin") ? "an input"
                           : is_executable(path)                                           ? "a program"
                           : is_source_file(path)                                          ? "a source file"
                                                                                           : nullptr;
        if (what) throw InputError{format("the report would overwrite {}, which is {}; name another file", path, what)};
    }
}

std::string expanded_name(std::string_view name) {
    std::string result;
    for (auto rest = name; !rest.empty();) {
        std::size_t length = 2;
        if (rest.starts_with("%p")) {
            result += format("{}", getpid());
        } else if (rest.starts_with("%h")) {
            result += host_name();
        } else if (rest.starts_with("%q{")) {
            const auto end = rest.find('}');
            if (end == std::string_view::npos) throw InputError{format("{}: %q{{ has no }}", name)};
            const std::string variable{rest.substr(3, end - 3)};
            const char* value = std::getenv(variable.c_str());
            if (!value) throw InputError{format("{}: the variable {} is not set", name, variable)};
            result += value;
            length = end + 1;
        } else {
            result += rest.front();
            length = rest.starts_with("%%") ? 2 : 1;
        }
        rest.remove_prefix(length);
    }
    return result;
}

bool prints_text(const std::vector<Destination>& destinations) {
    const auto is_terminal = [](const Destination& each) { return each.path.empty(); };
    return std::ranges::none_of(destinations, is_terminal) ||
           std::ranges::any_of(destinations, &Destination::is_text_on_terminal);
}

}  // namespace launchcheck
