#include "results/source.h"

#include <doctest/doctest.h>
#include <sys/stat.h>

#include <fstream>
#include <ostream>

#include "support/command.h"

using namespace launchcheck;
using namespace launchcheck::testing;

namespace {

std::string quoted_from(const std::string& file, std::optional<std::time_t> built_at) {
    Finding finding{.witness = DevicePlace{Frame{.file = file, .line = 2, .built_at = built_at}}};
    quote_source(finding);
    return finding.witness->location->source;
}

}  // namespace

TEST_CASE("a line reads the same however its file was saved") {
    for (const auto* content :
         {"a\n\tb  = 1; \nc", "a\r\n  b  = 1;\r\nc\r\n", "a\rb \t= 1;\rc", "\xef\xbb\xbf\nb  = 1;"})
        CHECK(line_of(content, 2) == "b  = 1;");
    CHECK(line_of("\xef\xbb\xbfint a;", 1) == "int a;");
    CHECK(line_of("a\n\n\nb", 4) == "b");
    for (const std::uint32_t missing : {0U, 3U, 4U, ~0U}) CHECK(line_of("a\nb\n", missing) == "");
}

TEST_CASE("a long line is cut between two characters") {
    CHECK(line_of(std::string(99, 'a') + "ö", 1) == std::string(99, 'a') + "ö");
    CHECK(line_of(std::string(99, 'a') + "öö", 1) == std::string(99, 'a') + "ö...");
}

TEST_CASE("a file is quoted only if it is no newer than its code") {
    const auto file = scratch_path(".cu");
    std::ofstream{file} << "first\nsecond\n";
    struct stat status {};
    REQUIRE(stat(file.c_str(), &status) == 0);
    CHECK(quoted_from(file, status.st_mtime) == "second");
    CHECK(quoted_from(file, status.st_mtime - 1) == "");
    CHECK(quoted_from(file, std::nullopt) == "");
}

TEST_CASE("what is no file of source is not read") {
    constexpr auto never = std::numeric_limits<std::time_t>::max();
    const auto pipe = scratch_path(".cu");
    REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
    for (const auto& path : Words{pipe, "/dev/zero", "/", "/no/such/file", "-"}) CHECK(quoted_from(path, never) == "");
    std::remove(pipe.c_str());
}
