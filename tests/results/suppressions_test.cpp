#include "results/suppressions.h"

#include <doctest/doctest.h>
#include <fnmatch.h>

#include <filesystem>
#include <ostream>
#include <random>

#include "model/text.h"
#include "support/command.h"
#include "support/example_finding.h"

using namespace launchcheck;
using namespace launchcheck::testing;

TEST_CASE("a pattern fits what fnmatch says that it does") {
    std::mt19937 random{3};
    const auto word = [&](std::string_view letters) {
        std::string result(random() % 7, ' ');
        for (auto& each : result) each = letters[random() % letters.size()];
        return result;
    };
    for (int i = 0; i < 20000; ++i) {
        const auto name = word("ab*");
        const auto pattern = word("ab*?");
        REQUIRE_MESSAGE(matches(name, pattern) == (fnmatch(pattern.c_str(), name.c_str(), 0) == 0), name, " ", pattern);
    }
}

TEST_CASE("the suppression that is written for a finding suppresses it, whatever its names") {
    std::mt19937 random{5};
    const auto name = [&] {
        constexpr std::array pieces{"a",    " ", "#",        "\"", "'", "*", "?", "\n", "\r", "\t",
                                    "\xff", "ö", "\xc2\xa0", "::", "<", "(", "=", "/",  "./", "[suppress]"};
        std::string result;
        for (auto count = 1 + random() % 5; count > 0; --count) result += pieces.at(random() % pieces.size());
        return result;
    };
    const SourceRoot root{"/repository"};
    const std::array rules{RuleSummary{"block-threads"}};
    for (int i = 0; i < 3000; ++i) {
        auto finding = example();
        finding.kernel = name();
        finding.site = {{{name(), 1}}};
        const auto source = to_text(suppression_for(finding, root, "Known."));
        INFO(source, finding.kernel, " at ", finding.site.stack.front().file);
        REQUIRE(Suppressions{"file", parse_suppressions(source, "file", rules), root}.reason_for(finding) == "Known.");
    }
}

TEST_CASE("among many entries, a finding is suppressed by the first that fits it alone") {
    std::mt19937 random{11};
    const auto made_of = [&](const std::vector<std::string>& pieces) {
        std::string result;
        for (auto count = random() % 5; count > 0; --count) result += pieces.at(random() % pieces.size());
        return result;
    };
    const std::vector<std::string> plain{"a", "b", "ab", "/", ".", "::", "./"};
    const auto wild = plain + Words{"*", "?", "**/"};
    const SourceRoot root{"/repository"};
    int suppressed = 0;
    for (int round = 0; round < 2000; ++round) {
        const auto kernel = made_of(plain);
        const auto path = made_of(plain);
        const Suppression entry{"*", random() % 2 == 0 ? "" : made_of(wild), made_of(wild), Severity::error, "Known."};
        const auto glob = replaced(entry.path, "**/", "*");
        const bool fits =
            (entry.kernel.empty() || matches(kernel, entry.kernel)) &&
            (entry.path.empty() || matches(path, entry.path) || matches(path, glob) || matches(path, glob + "/*"));
        if (!fits || path.empty() || path.starts_with('/') || path.starts_with("./") || glob.starts_with("./"))
            continue;
        Suppressions all{
            "file",
            {{"*", "other", "", Severity::error, "Other."}, entry, {"*", "", "", Severity::error, "Last."}},
            root};
        INFO(kernel, " at ", path, " by ", entry.kernel, " at ", entry.path);
        REQUIRE(all.reason_for({.rule = "r", .kernel = kernel, .site = {{{path, 1}}}}) == "Known.");
        REQUIRE(all.unused().size() == 1);
        ++suppressed;
    }
    CHECK(suppressed > 100);
}

TEST_CASE("a file of 10,000 written entries reads back") {
    const SourceRoot root{"/repository"};
    const std::array rules{RuleSummary{"block-threads"}};
    std::vector<Suppression> entries;
    std::set<std::string> texts;
    auto finding = example();
    for (int i = 0; i < 10000; ++i) {
        finding.kernel = format("space::operator_{}::kernel(float*)", i % 100);
        finding.site = {{{format("/elsewhere/source/file_{}.cu", i / 100), 1}}};
        if (i % 2 == 0) finding.site.stack[0].file = format("source/file_{}.cu", i / 100);
        texts.insert(to_text(entries.emplace_back(suppression_for(finding, root, std::string(100, 'r')))));
    }
    CHECK(Suppressions{"file", entries, root}.reason_for(finding) == entries.back().reason);

    const auto file = scratch_path();
    append_suppressions(file, texts, rules, root);
    CHECK(std::filesystem::file_size(file) > 1 << 20);
    CHECK(load_suppressions(file, rules, root).unused().size() == 10000);
}

TEST_CASE("no entry is written that would make its file unreadable") {
    const SourceRoot root{"/repository"};
    const std::array rules{RuleSummary{"block-threads"}};
    const auto file = scratch_path();
    auto finding = example();
    finding.kernel = std::string(20000, 'k');
    CHECK(append_suppressions(file, {to_text(suppression_for(finding, root, "Known."))}, rules, root)
              .reason_for(finding) == "Known.");
    const auto before = read_file(file);
    CHECK_THROWS(
        append_suppressions(file, {to_text(suppression_for(finding, root, std::string(9000, 'r')))}, rules, root));
    finding.rule = "of-a-later-release";
    CHECK_THROWS(append_suppressions(file, {to_text(suppression_for(finding, root, "Known."))}, rules, root));
    CHECK(read_file(file) == before);
}
