#include <sstream>

#include "errors/advice.h"
#include "support/watched.h"

using namespace launchcheck::testing;

namespace {

Json from_stdin(const std::string& log) {
    return Json::parse(execute({"sh", "-c", tool + " explain - --format json < " + scratch_file(log)}).out);
}

}  // namespace

TEST_CASE("explain takes a number, a name in any case, or CUDA's text") {
    for (const auto& typed : {Words{"701"}, Words{"0x2BD"}, Words{"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"},
                              Words{"cudaerrorlaunchoutofresources"}, Words{"too many resources requested for launch"},
                              Words{"Too", "many", "resources", "requested", "for", "launch"}, Words{"error 701"}}) {
        const auto error = answer_of(Words{"explain"} + typed)["errors"][0];
        CHECK(error["name"] == "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES");
        CHECK(error["code"] == 701);
        CHECK(error["causes"][0]["rule"] == "registers");
        CHECK(error["context_lost"] == false);
    }
}

TEST_CASE("explain says when a number is ambiguous, when the context is lost, and what to run next") {
    const auto text = execute({tool, "explain", "4"}).out;
    CHECK(occurrences(text, "That number is ambiguous") == 2);
    CHECK(occurrences(text, "The context is lost") == 1);
    CHECK(contains(text, "next: launchcheck run PROGRAM\n"));
    CHECK(!contains(execute({tool, "explain", "9"}).out, "ambiguous"));
}

TEST_CASE("every rule that a cause names can be explained") {
    for (const auto& error : launchcheck::error_codes()) {
        for (const auto& [text, rule] : explained(error).causes) {
            if (!rule.empty()) CHECK(answer_of({"explain", std::string{rule}})["rules"][0]["id"] == rule);
        }
    }
}

TEST_CASE("a mistyped name gets the nearest one") {
    check_refusal({tool, "explain", "cudaErrorIlegalAdress"}, 2, "the nearest is 'cudaErrorIllegalAddress'");
    check_refusal({tool, "explain", "block-treads"}, 2, "the nearest is 'block-threads'");
    check_refusal({tool, "explain", "555"}, 2, "no error 555");
}

TEST_CASE("a log gives each error once, with its first line, and judges its launches") {
    const std::string line =
        "Failed to launch CUDA kernel: gemm with block dimensions: 64x1x1 and grid dimensions: 1x1x1 and "
        "shared memory size: 70000: CUDA_ERROR_INVALID_VALUE\n";
    auto answer = from_stdin("starting\n" + line + line);
    CHECK(answer["errors"].size() == 1);
    CHECK(answer["errors"][0]["line"] == 2);
    CHECK(answer["errors"][0]["count"] == 2);
    CHECK(answer["findings"].empty());
    CHECK(answer_of({"explain", scratch_file(line), "--device", "t4"})["findings"][0]["rule"] == "shared-limit");
    CHECK(execute({tool, "explain", scratch_file("all is well\n")}).out == "No CUDA error was found.\n");
}

TEST_CASE("a log larger than the memory allowed streams through, with or without line ends") {
    const auto log =
        "{ yes 'step 1: loss 0.5' | head -c 40000000; head -c 40000000 /dev/zero | tr '\\0' x; echo ' CUDA error 700'; "
        "}";
    const auto outcome = execute({"sh", "-c", log + (" | (ulimit -v 30000; " + tool) + " explain)"});
    CHECK(outcome.out.starts_with("CUDA_ERROR_ILLEGAL_ADDRESS"));
}

TEST_CASE("each real error line gives its code" * doctest::test_suite("real_error_lines")) {
    std::istringstream table{read_file(SHARED_FOLDER "/errors/lines.tsv")};
    std::string row;
    if (!std::getline(table, row)) skip("it needs ../shared/errors");
    while (std::getline(table, row)) {
        std::istringstream cells{row};
        std::string stack;
        std::string line;
        std::string name;
        std::getline(std::getline(std::getline(cells, stack, '\t'), line, '\t'), name, '\t');
        for (auto answer : {from_stdin(line), answer_of({"explain", line})}) {
            INFO(line, "\n", answer.dump());
            REQUIRE(answer["errors"].size() == (name.empty() ? 0 : 1));
            if (!name.empty())
                CHECK((answer["errors"][0]["name"] == name || answer["errors"][0]["runtime_name"] == name));
            CHECK(answer["findings"].size() == (name.empty() || contains(line, "102400") ? 1 : 0));
        }
    }
}
