#include "results/suppressions.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "model/input.h"
#include "model/symbol.h"
#include "process/output.h"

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

constexpr std::uint64_t largest_file = 64 << 20;  // Far more than people write. It stops a wrong file early.
constexpr std::string_view entry_heading = "[suppress]";
constexpr std::string_view file_version = "1";
constexpr std::array<std::string_view, 5> entry_keys{"rule", "kernel", "path", "severity", "reason"};

std::string_view without_comment(std::string_view line) {
    return trimmed(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
}

std::string_view unquoted(std::string_view value) {
    const bool quoted = value.size() >= 2 && (value.front() == '"' || value.front() == '\'') &&
                        value.find(value.front(), 1) == value.size() - 1;
    return quoted ? value.substr(1, value.size() - 2) : value;
}

std::string content_of(const std::string& file) {
    return naming_file(file, [&] { return read_whole_file(file, largest_file); });
}

class SuppressionParser {
public:
    SuppressionParser(const std::string& file, std::span<const RuleSummary> rules) : file_{file}, rules_{rules} {}

    void read_line(std::string_view whole) {
        constexpr std::size_t longest_line = 8192;
        ++line_;
        if (whole.size() > longest_line) fail(line_, format("the line is over {} bytes long", longest_line));
        if (whole.find('\0') != std::string_view::npos) fail(line_, "this is not UTF-8 text; save the file as UTF-8");
        const auto line = trimmed(whole);
        if (line.empty() || line.front() == '#' || line.front() == ';') return;
        if (lower_case(without_comment(line)) == entry_heading) return begin_entry();

        const auto indent = whole.find_first_not_of(" \t");
        const auto separator = line.find_first_of("=:");
        const auto key = lower_case(trimmed(line.substr(0, separator)));
        const bool is_known =
            separator != std::string_view::npos && std::ranges::find(entry_keys, key) != entry_keys.end();
        if (!is_known && reason_indent_ && indent > reason_indent_) {
            entries_.back().reason += format(" {}", line);
            return;
        }
        if (separator == std::string_view::npos)
            fail(line_, format("expected {} or 'key = value', not '{:.60}'", entry_heading, line));
        // A reason may well cite a ticket as #12.
        const auto rest = line.substr(separator + 1);
        const auto value = unquoted(key == "reason" ? trimmed(rest) : without_comment(rest));
        reason_indent_ = key == "reason" ? std::optional{indent} : std::nullopt;
        if (key == "version" && entries_.empty()) return check_version(value);
        if (!is_known) fail(line_, format("'{:.60}' is not one of rule, kernel, path, severity and reason", key));
        set(key, value);
    }

    std::vector<Suppression> entries() && {
        check_last();
        return std::move(entries_);
    }

private:
    [[noreturn]] void fail(std::size_t line, const std::string& problem) const {
        throw InputError{format("{}:{}: {}", file_, line, problem)};
    }

    void check_version(std::string_view version) const {
        if (version != file_version)
            fail(line_, format("this launchcheck reads version {}, not '{:.20}'", file_version, version));
    }

    void check_last() const {
        for (const auto* key : {"rule", "reason"}) {
            if (!entries_.empty() && !keys_.contains(key))
                fail(entries_.back().line, format("this entry has no {}", key));
        }
    }

    void begin_entry() {
        check_last();
        entries_.push_back({.line = line_});
        keys_.clear();
        reason_indent_.reset();
    }

    void set(const std::string& key, std::string_view value) {
        if (entries_.empty()) fail(line_, format("an entry begins with a line {}", entry_heading));
        if (!keys_.insert(key).second)
            fail(line_, format("a second {}; each entry begins with a line {}", key, entry_heading));
        if (value.empty()) fail(line_, format("{} has no value", key));
        auto& entry = entries_.back();
        if (key == "rule") entry.rule = known_rule(value);
        if (key == "kernel") entry.kernel = value;
        if (key == "path") entry.path = value;
        if (key == "reason") entry.reason = value;
        if (key != "severity") return;
        const auto severity = value_named<Severity>(lower_case(value));
        if (!severity) fail(line_, format("severity is note, warning or error, not '{:.60}'", value));
        entry.severity = *severity;
    }

    std::string known_rule(std::string_view value) const {
        auto pattern = replaced(lower_case(value), "_", "-");
        if (std::ranges::none_of(rules_, [&](const RuleSummary& rule) { return matches(rule.id, pattern); }))
            fail(line_, format("there is no rule '{:.60}'; 'launchcheck explain rules' lists them", value));
        return pattern;
    }

    const std::string& file_;
    std::span<const RuleSummary> rules_;
    std::vector<Suppression> entries_;
    std::size_t line_ = 0;
    std::set<std::string> keys_;                // The keys that the last entry has so far.
    std::optional<std::size_t> reason_indent_;  // While a line that is indented further would continue the reason.
};

}  // namespace

Suppressions::Suppressions(std::string file, std::vector<Suppression> entries, SourceRoot root)
    : file_{std::move(file)}, entries_{std::move(entries)}, used_(entries_.size()), root_{std::move(root)} {
    for (std::size_t i = 0; i < entries_.size(); ++i)
        by_kernel_[contains_any(entries_[i].kernel, {"*", "?"}) ? "" : entries_[i].kernel].push_back(i);
}

std::string Suppressions::reason_for(const Finding& finding) {
    const std::array names{finding.kernel, qualified_name(finding.kernel), base_name(finding.kernel)};
    const auto paths = paths_of(finding, root_);
    auto candidates = by_kernel_[""];
    for (const auto& name : names) {
        if (const auto found = by_kernel_.find(name); found != by_kernel_.end())
            candidates.insert(candidates.end(), found->second.begin(), found->second.end());
    }
    std::ranges::sort(candidates);
    candidates.erase(std::ranges::unique(candidates).begin(), candidates.end());  // A kernel's names may be equal.
    std::string reason;
    for (const auto i : candidates) {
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

std::vector<Suppression> parse_suppressions(std::string_view source, const std::string& file,
                                            std::span<const RuleSummary> rules) {
    // Pages that it was pasted from bring no-break spaces.
    const auto plain =
        replaced(replaced(replaced(without_byte_order_mark(source), "\xc2\xa0", " "), "\r\n", "\n"), "\r", "\n");
    SuppressionParser parser{file, rules};
    for (const auto line : split(plain, '\n')) parser.read_line(line);
    return std::move(parser).entries();
}

Suppressions load_suppressions(const std::string& file, std::span<const RuleSummary> rules, const SourceRoot& root) {
    return {file, parse_suppressions(content_of(file), file, rules), root};
}

Suppressions append_suppressions(const std::string& file, const std::set<std::string>& entries,
                                 std::span<const RuleSummary> rules, const SourceRoot& root) {
    const auto old = std::filesystem::exists(file) ? content_of(file) : "";
    auto added = old.empty()
                     ? format(
                           "# Findings that launchcheck does not fail on. In a pattern, * stands for any text.\n"
                           "version = {}\n",
                           file_version)
                     : "";
    for (const auto& entry : entries) added += entry;
    return naming_file("the suppressions were not added to " + file, [&] {
        if (old.size() + added.size() > largest_file)
            throw InputError{format("it would be over the limit of {} MiB", largest_file >> 20)};
        Suppressions all{file, parse_suppressions(old + added, file, rules), root};
        append_to_file(file, added);
        return all;
    });
}

std::string to_text(const Suppression& suppression) {
    auto lines = format("\n{}\nrule = {}\n", entry_heading, suppression.rule);
    if (!suppression.kernel.empty()) lines += format("kernel = {}\n", suppression.kernel);
    if (!suppression.path.empty()) lines += format("path = {}\n", suppression.path);
    if (suppression.severity != Severity::error) lines += format("severity = {}\n", name_of(suppression.severity));
    return lines + format("reason = {}\n", printable(suppression.reason));
}

}  // namespace launchcheck
