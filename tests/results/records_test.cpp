#include <doctest/doctest.h>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "model/input.h"
#include "model/text.h"
#include "results/merging.h"
#include "results/record.h"
#include "support/command.h"

using namespace launchcheck;

namespace {

Finding at_line(std::uint32_t line) { return {.rule = "block-threads", .site = {{{"matmul.cu", line}}}}; }

std::string new_folder() {
    auto path = testing::scratch_path();
    std::filesystem::create_directory(path);
    return path;
}

RecordHeader process(std::uint32_t pid) { return {.origin = {"host", pid}, .run = "run", .started = pid}; }

Report merged(const std::string& folder) {
    Tally tally;
    CHECK(merge_saved({folder}, {SourceRoot{}}, tally).empty());
    return std::move(tally).result();
}

// That of a `run` that began at `started`, and took 5.
RecordLabel run_of(std::optional<std::uint32_t> rank, std::uint64_t started, const std::string& job = "") {
    const auto name = std::to_string(started);
    return {name, {{"host", 1, rank}, job, job == "named", name, true, started}, started + 5};
}

std::string grouped(const std::vector<RecordLabel>& labels) {
    std::vector<std::string> jobs;
    for (const auto& job : jobs_of(labels)) {
        auto& paths = jobs.emplace_back();
        for (const auto& record : job.records) paths.append(paths.empty() ? "" : " ").append(record.path);
    }
    return joined(jobs, " | ");
}

}  // namespace

TEST_CASE("records merge, with their counts") {
    const auto folder = new_folder();
    Record first{folder, process(1)};
    Record second{folder, process(2)};
    first.append(RecordedFinding{0, at_line(31)});
    second.append(RecordedBlindSpot{"a door was shut"});
    second.append(RecordedFinding{0, at_line(40)});
    second.append(RecordedFinding{1, at_line(31)});
    second.counts().repeats[1] = 5;
    first.counts().stripes[0].totals.launches = 10;
    second.counts().stripes[3].totals.launches = 20;

    const auto report = merged(folder);
    CHECK(report.totals.launches == 30);
    CHECK(report.findings.at(0).count == 7);
    CHECK(report.findings.at(1).count == 1);
    CHECK(report.blind_spots == std::vector<std::string>{"a door was shut"});
}

TEST_CASE("counts of a later release read by their names, wherever they lie") {
    std::vector<std::uint64_t> words{9, 0, 3};
    std::memcpy(&words[1], "lccounts", 8);
    const auto describe = [&](const std::string& name, std::uint64_t word, std::uint64_t length, std::uint64_t stride) {
        words.insert(words.end(), {0, 0, 0, 0, 0, 8 * word, length, stride});
        std::memcpy(&words[words.size() - 8], name.data(), name.size());
    };
    describe("not_thought_of_yet", 27, 1, 8);
    describe("repeats", 28, 2, 8);
    describe("launches", 30, 2, 16);
    words.insert(words.end(), {99, 4, 5, 10, 99, 20});
    const std::string file{reinterpret_cast<const char*>(words.data()), 8 * words.size()};
    const auto counts = read_counts(file);
    CHECK(counts.totals.launches == 30);
    CHECK(counts.totals.refused == 0);
    CHECK(counts.repeats == std::vector<std::uint64_t>{4, 5});
    for (std::size_t length = 0; length < file.size(); ++length)
        CHECK_THROWS_AS(read_counts(file.substr(0, length)), InputError);
}

TEST_CASE("work that a process had still to check when it ended is a blind spot, and a gap of each of its kernels") {
    const auto folder = new_folder();
    Record record{folder, process(1)};
    record.append(RecordedCoverage{{.kernel = "scale"}});
    record.counts().stripe_of(1).work_logged = 7;
    record.counts().work_checked = 5;
    CHECK(merged(folder).blind_spots.at(0).ends_with("ended with 2 calls to CUDA still to be checked"));
    CHECK(merged(folder).coverage.at(0).bounds.cause == "ended-early");
    SUBCASE("but not once it is checked") { record.counts().work_checked = 7; }
    SUBCASE("nor if other threads went on during the exit") { record.counts().has_finished = 1; }
    CHECK(merged(folder).blind_spots.empty());
    CHECK(!merged(folder).coverage.at(0).is_gap());
}

TEST_CASE("each total is kept in a record") {
    const auto folder = new_folder();
    Record record{folder, process(1)};
    std::uint64_t count = 0;
    for (const auto& [name, total] : total_fields) {
        record.counts().add(total, ++count);
        for (const std::uint32_t thread : {1, 255, 256}) ++(record.counts().stripe_of(thread).totals.*total);
    }
    const auto totals = merged(folder).totals;
    count = 3;
    for (const auto& [name, total] : total_fields) CHECK(totals.*total == ++count);
}

TEST_CASE("a half-written last line waits while it is followed, and is a blind spot in the end") {
    const auto folder = new_folder();
    Record record{folder, process(1)};
    record.append(RecordedFinding{0, at_line(1)});
    RecordTail tail{folder};
    const auto line = to_json_line(RecordedFinding{1, at_line(2)});
    std::ofstream file{record.stem() + ".jsonl", std::ios::app};
    file << line.substr(0, 20) << std::flush;
    CHECK(tail.new_findings().size() == 1);
    CHECK(merged(folder).findings.size() == 1);
    CHECK(merged(folder).blind_spots.at(0) == "a line in the record of process 1 on host is damaged or cut short");
    file << line.substr(20) << std::flush;
    CHECK(tail.new_findings().size() == 1);
    CHECK(merged(folder).blind_spots.empty());
}

TEST_CASE("runs are one job") {
    SUBCASE("until a rank comes again") {
        CHECK(grouped({run_of(1, 10), run_of(0, 20), run_of(2, 30), run_of(0, 40), run_of(1, 50)}) ==
              "20 10 30 | 40 50");
    }
    SUBCASE("only if their launcher says so") {
        CHECK(grouped({run_of(0, 10, "a"), run_of(1, 11, "b"), run_of(1, 12, "a")}) == "10 12 | 11");
    }
    SUBCASE("with no ranks, while they overlap") {
        CHECK(grouped({run_of({}, 10), run_of({}, 14), run_of({}, 18), run_of({}, 30)}) == "10 14 18 | 30");
    }
    SUBCASE("if they have one name") {
        CHECK(grouped({run_of(0, 10, "named"), run_of(0, 20), run_of(0, 30, "named")}) == "20 | 10 30");
    }
}

TEST_CASE("a run has the ranks of its processes, and its own only if they have none") {
    auto worker = run_of(5, 11);
    worker.header.run = "10";
    worker.header.is_runs_own = false;
    CHECK(jobs_of({run_of(0, 10), worker, run_of(1, 12)}).at(0).ranks == Ranks{1, 5});
}
