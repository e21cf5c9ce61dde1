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

constexpr std::string_view word_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

template <class Use>
void for_each_word(std::string_view text, Use use) {
    for (auto begin = text.find_first_of(word_letters); begin != std::string_view::npos;) {
        const auto end = std::min(text.find_first_not_of(word_letters, begin), text.size());
        use(text.substr(begin, end - begin), text.substr(0, begin), text.substr(end));
        begin = text.find_first_of(word_letters, end);
    }
}

std::vector<std::string_view> whole_words_in(std::string_view pattern) {
    std::vector<std::string_view> words;
    for_each_word(pattern, [&](std::string_view word, std::string_view before, std::string_view after) {
        const bool may_be_longer = before.ends_with('*') || before.ends_with('?') || before.ends_with("**/") ||
                                   after.starts_with('*') || after.starts_with('?');
        if (!may_be_longer) words.push_back(word);
    });
    return words;
}

// For each entry.
std::vector<std::string_view> rarest_words(const std::vector<Suppression>& entries, std::string Suppression::*pattern) {
    std::unordered_map<std::string_view, std::size_t> uses;
    for (const auto& entry : entries) {
        for (const auto word : whole_words_in(entry.*pattern)) ++uses[word];
    }
    std::vector<std::string_view> rarest;
    rarest.reserve(entries.size());
    for (const auto& entry : entries) {
        const auto words = whole_words_in(entry.*pattern);
        rarest.push_back(words.empty() ? "" : std::ranges::min(words, {}, [&](auto word) { return uses[word]; }));
    }
    return rarest;
}

std::set<std::string_view> words_to_look_up(std::span<const std::string> texts) {
    std::set<std::string_view> words{""};
    for (const auto& each : texts)
        for_each_word(each, [&](std::string_view word, std::string_view, std::string_view) { words.insert(word); });
    return words;
}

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
    constexpr std::size_t longest = 4096;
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

SuppressionIndex::SuppressionIndex(std::vector<Suppression> entries) : entries_{std::move(entries)} {
    const auto of_kernels = rarest_words(entries_, &Suppression::kernel);
    const auto of_paths = rarest_words(entries_, &Suppression::path);
    for (std::size_t i = 0; i < entries_.size(); ++i) filed_[of_kernels[i]][of_paths[i]].push_back(i);
}

std::vector<std::size_t> SuppressionIndex::candidates(std::span<const std::string> names,
                                                      std::span<const std::string> paths) const {
    std::vector<std::size_t> found;
    const auto path_words = words_to_look_up(paths);
    for (const auto kernel_word : words_to_look_up(names)) {
        const auto by_path = filed_.find(kernel_word);
        if (by_path == filed_.end()) continue;
        for (const auto path_word : path_words) {
            if (const auto filed = by_path->second.find(path_word); filed != by_path->second.end())
                found.insert(found.end(), filed->second.begin(), filed->second.end());
        }
    }
    std::ranges::sort(found);
    return found;
}

Suppressions::Suppressions(std::string file, std::vector<Suppression> entries, SourceRoot root)
    : file_{std::move(file)},
      index_{std::make_shared<SuppressionIndex>(std::move(entries))},
      used_(index_->entries().size()),
      root_{std::move(root)} {}

std::string Suppressions::reason_for(const Finding& finding) {
    const std::array names{finding.kernel, qualified_name(finding.kernel), base_name(finding.kernel)};
    const auto paths = paths_of(finding, root_);
    std::string reason;
    for (const auto i : index_->candidates(names, paths)) {
        const auto& entry = index_->entries()[i];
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
        const auto& entry = index_->entries()[i];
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
