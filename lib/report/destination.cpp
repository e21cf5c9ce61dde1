#include "report/destination.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <optional>

namespace launchcheck {
namespace {

Format format_by_name(std::string_view path) {
    if (path.ends_with(".sarif") || path.ends_with(".sarif.json")) return Format::sarif;
    return path.ends_with(".json") ? Format::json : path.ends_with(".xml") ? Format::junit : Format::text;
}

Destination destination_of(std::optional<Format> format, std::string_view output) {
    for (const std::string_view word : words_for(Format{})) {
        if (format || !output.starts_with(text("{}:", word))) continue;
        format = parse_choice<Format>("--output", word);
        output.remove_prefix(word.size() + 1);
    }
    return {format.value_or(format_by_name(output)), output == "-" ? "" : expanded_name(output)};
}

}  // namespace

std::vector<Destination> destinations_of(const std::vector<Format>& formats, const std::vector<std::string>& outputs) {
    if (outputs.empty() && formats.size() <= 1) return {{formats.empty() ? Format::text : formats.front()}};
    if (!formats.empty() && formats.size() != outputs.size()) {
        throw InputError{
            text("{} cannot be paired with {}; name each format as in --output sarif:FILE --output github:-",
                 counted(formats.size(), "format"), counted(outputs.size(), "output"))};
    }
    std::vector<Destination> destinations;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
        auto added = destination_of(formats.empty() ? std::nullopt : std::optional{formats[i]}, outputs[i]);
        if (!added.path.empty() &&
            std::ranges::find(destinations, added.path, &Destination::path) != destinations.end())
            throw InputError{text("two reports would go to {}", added.path)};
        destinations.push_back(std::move(added));
    }
    return destinations;
}

std::string expanded_name(std::string_view name) {
    std::string result;
    for (auto rest = name; !rest.empty();) {
        std::size_t length = 2;
        if (rest.starts_with("%p")) {
            result += text("{}", getpid());
        } else if (rest.starts_with("%h")) {
            result += host_name();
        } else if (rest.starts_with("%q{")) {
            const auto end = rest.find('}');
            if (end == std::string_view::npos) throw InputError{text("{}: %q{{ has no }}", name)};
            const std::string variable{rest.substr(3, end - 3)};
            const char* value = std::getenv(variable.c_str());
            if (!value) throw InputError{text("{}: the variable {} is not set", name, variable)};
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

std::string host_name() {
    std::array<char, HOST_NAME_MAX + 1> name{};
    gethostname(name.data(), name.size() - 1);
    return replaced(name.data(), "/", "_");
}

bool prints_text(const std::vector<Destination>& destinations) {
    const auto on_terminal = [&](auto is_wanted) {
        return std::ranges::any_of(
            destinations, [&](const Destination& each) { return each.path.empty() && is_wanted(each.format); });
    };
    return on_terminal([](Format format) { return format == Format::text; }) ||
           !on_terminal([](Format) { return true; });
}

}  // namespace launchcheck
