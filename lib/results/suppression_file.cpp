#include "results/suppression_file.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>

#include "model/input.h"
#include "model/names.h"
#include "model/text.h"
#include "process/output.h"

namespace launchcheck {
namespace {

constexpr std::uint64_t largest_file = 64 << 20;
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
    try {
        return read_whole_file(file, largest_file);
    } catch (const InputError& error) {
        throw InputError{format("{}: {}", file, error.what())};
    }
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
    std::set<std::string> keys_;                // Those of the last entry.
    std::optional<std::size_t> reason_indent_;  // While a line that is indented further would continue the reason.
};

}  // namespace

std::vector<Suppression> parse_suppressions(std::string_view source, const std::string& file,
                                            std::span<const RuleSummary> rules) {
    if (constexpr std::string_view byte_order_mark = "\xef\xbb\xbf"; source.starts_with(byte_order_mark))
        source.remove_prefix(byte_order_mark.size());
    // Pages that it was pasted from bring no-break spaces.
    const auto plain = replaced(replaced(replaced(source, "\xc2\xa0", " "), "\r\n", "\n"), "\r", "\n");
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
    try {
        if (old.size() + added.size() > largest_file)
            throw InputError{format("it would be over the limit of {} MiB", largest_file >> 20)};
        Suppressions all{file, parse_suppressions(old + added, file, rules), root};
        append_to_file(file, added);
        return all;
    } catch (const InputError& error) {
        throw InputError{format("the suppressions were not added to {}: {}", file, error.what())};
    }
}

std::string to_text(const Suppression& suppression) {
    auto lines = format("\n{}\nrule = {}\n", entry_heading, suppression.rule);
    if (!suppression.kernel.empty()) lines += format("kernel = {}\n", suppression.kernel);
    if (!suppression.path.empty()) lines += format("path = {}\n", suppression.path);
    if (suppression.severity != Severity::error) lines += format("severity = {}\n", name_of(suppression.severity));
    return lines + format("reason = {}\n", printable(suppression.reason));
}

}  // namespace launchcheck
