#include "results/suppressions.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "model/symbol.h"
#include "model/text.h"

namespace launchcheck {
namespace {

// The finding's own file comes first.
std::vector<std::string> paths_of(const Finding& finding, const SourceRoot& root) {
    std::vector<std::string> paths;
    const auto add = [&](const std::optional<Frame>& frame) {
        if (frame) paths.push_back(root.relative(frame->file.empty() ? frame->module : frame->file));
    };
    add(finding.site.location());
    add(finding.site.python);
    if (finding.witness) add(finding.witness->location);
    paths.push_back(root.relative(finding.library));
    std::erase(paths, "");
    return paths;
}

bool fits_path(std::string_view path, std::string_view pattern) {
    if (matches(path, pattern)) return true;
    if (path.starts_with("./")) path.remove_prefix(2);
    if (pattern.starts_with("./")) pattern.remove_prefix(2);
    if (pattern.ends_with('/')) pattern.remove_suffix(1);
    // As in .gitignore, **/ may also stand for no folder at all.
    const auto glob = replaced(pattern, "**/", "*");
    return matches(path, glob) || matches(path, glob + "/*");
}

// A pattern that fits `name`, and that a line of the file can hold.
std::string literal_pattern(std::string name) {
    constexpr std::size_t longest = 4096;  // Half of the longest line that is read.
    if (name.size() > longest) return literal_pattern(name.substr(0, longest)) + '*';
    const bool is_plain = printable(name) == name && !contains_any(name, {"\xc2\xa0"});  // A no-break space.
    for (auto& each : name) {
        const auto byte = static_cast<unsigned char>(each);
        const bool at_edge = &each == &name.front() || &each == &name.back();
        if (byte == '#' || byte == '*' || (at_edge && (byte == ' ' || byte == '"' || byte == '\'')) ||
            (!is_plain && (byte < ' ' || byte > '~')))
            each = '?';
    }
    return name;
}

}  // namespace

Suppressions::Suppressions(std::string file, std::vector<Suppression> entries, SourceRoot root)
    : file_{std::move(file)}, entries_{std::move(entries)}, used_(entries_.size()), root_{std::move(root)} {}

std::string Suppressions::reason_for(const Finding& finding) {
    const std::array names{finding.kernel, qualified_name(finding.kernel), base_name(finding.kernel)};
    const auto paths = paths_of(finding, root_);
    std::string reason;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
        const auto& entry = entries_[i];
        if (used_[i] && !reason.empty()) continue;
        if (finding.severity > entry.severity || !matches(finding.rule, entry.rule)) continue;
        if (!entry.kernel.empty() &&
            std::ranges::none_of(names, [&](const auto& name) { return matches(name, entry.kernel); }))
            continue;
        if (!entry.path.empty() &&
            std::ranges::none_of(paths, [&](const auto& path) { return fits_path(path, entry.path); }))
            continue;
        used_[i] = true;
        if (reason.empty()) reason = entry.reason;
    }
    return reason;
}

std::vector<std::string> Suppressions::unused() const {
    std::vector<std::string> lines;
    for (std::size_t i = 0; i < used_.size(); ++i) {
        const auto& entry = entries_[i];
        if (used_[i]) continue;
        lines.push_back(format("{}:{}: {}{}{}", root_.relative(file_), entry.line, entry.rule,
                               entry.kernel.empty() ? "" : " in " + entry.kernel,
                               entry.path.empty() ? "" : " at " + entry.path));
    }
    return lines;
}

Suppression suppression_for(const Finding& finding, const SourceRoot& root, std::string reason) {
    const auto paths = paths_of(finding, root);
    const auto name = qualified_name(finding.kernel);
    auto path = paths.empty() ? "" : literal_pattern(paths.front());
    // Where a file outside the repository lies differs from machine to machine.
    if (path.starts_with('/')) path = "*" + path.substr(path.rfind('/'));
    return {literal_pattern(finding.rule), literal_pattern(name.empty() ? finding.kernel : name), path,
            finding.severity, std::move(reason)};
}

}  // namespace launchcheck
