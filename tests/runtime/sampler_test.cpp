#include "runtime/sampler.h"

#include <doctest/doctest.h>

#include <ostream>
#include <random>
#include <thread>
#include <tuple>

#include "runtime/process.h"

using namespace launchcheck;
using namespace launchcheck::testing;

namespace {

using Rules = std::vector<std::string>;

Launch blocks_for(std::uint64_t count) { return {{to_dimension(divide_up(count, 32))}, {32}}; }

// Good launches that all differ, until one has been passed over.
void spend_steps(Process& process, const void* kernel) {
    const auto buffer = process.allocate(8 << 20);
    for (std::uint64_t offset = 0; process.journal.report().totals.launches_passed_over == 0; ++offset)
        process.launch(kernel, blocks_for(32), {buffer, 32, offset, 0});
}

}  // namespace

TEST_CASE("only the arguments that an address or a branch depends on steer") {
    const auto steering_of = [](const std::string& ptx) {
        return steering_arguments(*ImageCode{Bytes{ptx}}.code("k", {9, 0}).program);
    };
    CHECK(steering_of(fill_from) == std::vector<Parameter>{{0, 8}, {8, 8}, {16, 8}});
    const auto by_address =
        kernel_with("mov.u64 %at, a; add.u64 %at, %at, %i; ld.param.u64 %i, [%at]; st.global.u64 [%i], 0;");
    CHECK(steering_of(by_address).size() == 4);
}

TEST_CASE("one dry run stands for launches that differ in data, or in buffers that have room enough") {
    Process process;
    const auto* kernel = process.load(fill_from);
    const auto buffer = process.allocate(256 * 1000);
    for (std::uint64_t i = 0; i < 1000; ++i) process.launch(kernel, blocks_for(32), {buffer + 256 * i, 32, 0, i});
    CHECK(process.dry_runs == 1);
    process.launch(kernel, blocks_for(32), {process.allocate(255), 32, 0, 0});
    CHECK(process.rules() == Rules{"buffer-overrun"});
    const auto coverage = process.end().coverage.at(0);
    CHECK(std::tuple{coverage.launches, coverage.launches_checked, coverage.is_gap()} == std::tuple{1001, 1001, false});
}

TEST_CASE("a buffer with less room before its pointer makes a launch new") {
    Process process;
    const auto* kernel = process.load(fill_from);
    const auto buffer = process.allocate(1024);
    const std::uint64_t back = -16;
    process.launch(kernel, blocks_for(32), {buffer + 128, 32, back, 0});
    process.launch(kernel, blocks_for(32), {buffer, 32, back, 0});
    CHECK(process.rules() == Rules{"buffer-overrun"});
}

TEST_CASE("a pointer that is only compared counts by its distance from the others") {
    Process process;
    const auto* kernel =
        process.load(kernel_with("mad.lo.u64 %at, %i, 8, %p; setp.lt.u64 %q, %at, %a; @%q st.global.u64 [%at], 0;"));
    const auto buffer = process.allocate(128);
    const auto neighbour = buffer + 128;
    process.append(record::Allocated{{neighbour, 1024}});
    process.launch(kernel, blocks_for(32), {buffer, neighbour, 0, 0});
    process.launch(kernel, blocks_for(32), {buffer, neighbour + 128, 0, 0});
    CHECK(process.rules() == Rules{"buffer-overrun"});
}

TEST_CASE("an access that depends on data needs room too") {
    Process process;
    const auto* kernel =
        process.load(kernel_with("mad.lo.u64 %at, %i, 8, %p; ld.global.u64 %b, [%at]; setp.ne.u64 %q, %b, 0; "
                                 "@%q st.global.u64 [%at+256], %b;"));
    for (const std::uint64_t bytes : {512, 504})
        process.launch(kernel, blocks_for(32), {process.allocate(bytes), 0, 0, 0});
    CHECK(process.end().coverage.at(0).bounds.cause == "branch-on-data");
}

TEST_CASE("a launch whose threads store equal values to one place stands for no other data") {
    Process process;
    const auto* kernel = process.load(kernel_with("mul.lo.u64 %c, %c, %i; st.global.u64 [%p], %c;"));
    const auto buffer = process.allocate(8);
    for (int i = 0; i < 3; ++i) process.launch(kernel, blocks_for(32), {buffer, 0, 0, 0});
    CHECK(std::pair{process.dry_runs, process.rules()} == std::pair{1, Rules{}});
    process.launch(kernel, blocks_for(32), {buffer, 0, 0, 5});
    CHECK(process.rules() == Rules{"global-race"});
}

TEST_CASE("a kernel that asks which pointer is the lower is dry-run for each order") {
    Process process;
    const auto* kernel =
        process.load(kernel_with("setp.lt.u64 %q, %p, %a; selp.u64 %b, 0, 1, %q; add.u64 %i, %i, %b; "
                                 "mad.lo.u64 %at, %i, 8, %p; st.global.u64 [%at], 0; "
                                 "mad.lo.u64 %at, %i, 8, %a; st.global.u64 [%at], 0;"));
    const auto lower = process.allocate(256);
    const auto higher = process.allocate(256);
    process.launch(kernel, blocks_for(32), {lower, higher, 0, 0});
    CHECK(process.rules().empty());
    process.launch(kernel, blocks_for(32), {higher, lower, 0, 0});
    CHECK(process.rules() == Rules{"buffer-overrun"});
}

TEST_CASE("a late dry run reports an overrun beside an unused pointer, though memory has changed") {
    Process process;
    const auto* kernel =
        process.load(kernel_with("add.u64 %i, %i, %b; mad.lo.u64 %at, %i, 8, %p; st.global.u64 [%at], 0; "
                                 "setp.eq.u64 %q, %a, 0; @%q st.global.u64 [%c], 0;"));
    const auto buffer = process.allocate(256 * 2000 - 8);
    const auto unused = process.allocate(8);
    for (std::uint64_t i = 0; i < 2000; ++i) process.launch(kernel, blocks_for(32), {buffer, 1, 32 * i, unused});
    process.allocate(64);
    CHECK(process.rules().empty());
    process.end();
    CHECK(process.rules() == Rules{"buffer-overrun"});
}

TEST_CASE("the hardest launch that was passed over is dry-run at the next wait, and the others are counted") {
    Process process;
    const auto* kernel = process.load(fill_from);
    spend_steps(process, kernel);
    const auto buffer = process.allocate(8 * 1000);
    for (const std::uint64_t count : {500, 1001, 1001, 700})
        process.launch(kernel, blocks_for(count), {buffer, count, 0, 0});
    CHECK(process.rules().empty());
    CHECK(process.journal.report().coverage.at(0).bounds.cause == "passed-over");
    process.wait();
    CHECK(process.rules() == Rules{"buffer-overrun"});
    const auto report = process.end();
    CHECK(report.totals.launches_passed_over == 3);
    CHECK(report.coverage.at(0).launches - report.coverage.at(0).launches_checked == 3);
}

TEST_CASE("a launch that is dry-run late is not blamed for reaching a buffer that has been freed since") {
    Process process;
    const auto* kernel = process.load(fill_from);
    spend_steps(process, kernel);
    const auto base = process.allocate(256);
    const auto target = process.allocate(256);
    process.launch(kernel, blocks_for(32), {base, 32, (target - base) / 8, 0});
    process.append(record::Freed{{target, 1}, StreamKey{}, process.state.clock.tick()});
    CHECK(process.end().coverage.at(0).bounds.cause == "base-pointer");
    CHECK(process.rules().empty());
}

TEST_CASE("a kernel whose only passed-over launch is dry-run after all has no gap") {
    Process process;
    spend_steps(process, process.load(fill_from));
    const auto report = process.end();
    CHECK(report.totals.launches_passed_over == 0);
    CHECK(!report.coverage.at(0).is_gap());
}

TEST_CASE("waits have a budget too, but the end needs none") {
    bool waits = false;
    SUBCASE("with no wait") {}
    SUBCASE("with a wait after each launch") { waits = true; }
    Process process;
    const auto* kernel = process.load(fill_from);
    constexpr std::uint64_t chunks = 6000;
    const auto buffer = process.allocate(256 * chunks - 8);
    for (std::uint64_t i = 0; i < chunks; ++i) {
        process.launch(kernel, blocks_for(32), {buffer, 32, 32 * i, 0});
        if (waits) process.wait();
    }
    const auto report = process.end();
    CHECK(report.totals.launches_passed_over > chunks / 2);
    CHECK(process.rules() == Rules{"buffer-overrun"});
}

TEST_CASE("a kernel that has spent its share leaves steps for another") {
    Process process;
    spend_steps(process, process.load(fill_from));
    const auto* other = process.load(fill_from);
    const auto buffer = process.allocate(8 * 100);
    for (std::uint64_t count = 1; count <= 101; ++count)
        process.launch(other, blocks_for(count), {buffer, count, 0, 0});
    CHECK(process.rules() == Rules{"buffer-overrun"});
}

TEST_CASE("a framework is asked about a kernel's first 64 launches, and then about 192 that repeat none") {
    CallSampler sampler{{}, false};
    CallSampler::Asked asked;
    const Kernel kernel{.parameters = {{{0, 8}}}};
    const auto questions_for = [&](std::uint64_t launches, std::uint64_t step) {
        std::uint64_t value = 0;
        void* const place = &value;
        int questions = 0;
        for (std::uint64_t i = 0; i < launches; ++i, value += step)
            questions += sampler.asks({&kernel, {}, nullptr, &place}, kernel, asked) ? 1 : 0;
        return questions;
    };
    CHECK(questions_for(1000, 0) == 64);
    CHECK(questions_for(1000, 1) == 192);
}

TEST_CASE("--require-checked passes over nothing") {
    Process process{Sampler::Mode::thorough};
    const auto* kernel = process.load(fill_from);
    const auto buffer = process.allocate(8 << 20);
    for (std::uint64_t offset = 0; offset < 2500; ++offset)
        process.launch(kernel, blocks_for(32), {buffer, 32, offset, 0});
    CHECK(process.dry_runs == 2500);
}

TEST_CASE("findings and counts are the same whether the log is read after each call, late, or by another thread") {
    enum class Reading : std::uint8_t { at_once, late, beside };
    const auto outcome_of = [](unsigned seed, Reading reading) {
        std::mt19937 random{seed};
        Process process;
        process.reads_at_once = reading == Reading::at_once;
        const std::array streams{process.new_stream(), process.new_stream()};
        const auto* kernel = process.load(fill_from);
        std::jthread reader{[&](const std::stop_token& stop) {
            while (reading == Reading::beside && !stop.stop_requested()) process.reader.catch_up();
        }};
        auto buffer = process.allocate(8 * 2000);
        for (int i = 0; i < 3000; ++i) {
            auto* const stream = streams.at(random() % 200 == 0 ? 1 : 0);
            const auto count = 1 + random() % 2002;
            if (random() % 50 == 0) process.free(std::exchange(buffer, process.allocate(8 * 2000)));
            if (random() % 10 == 0) process.transfer(stream, {buffer, 8 * 2000});
            if (random() % 20 == 0) process.wait();
            process.launch(kernel, blocks_for(count), {buffer, count, 0, 0}, stream);
        }
        reader = {};
        const auto report = process.end();
        std::vector<std::pair<std::string, std::uint64_t>> findings;
        findings.reserve(report.findings.size());
        for (const auto& each : report.findings) findings.emplace_back(each.message, each.count);
        CHECK(!findings.empty());
        CHECK(report.totals.launches_passed_over > 0);
        return std::tuple{findings, report.totals.launches_passed_over, report.coverage.at(0).launches_checked};
    };
    for (unsigned seed = 0; seed < 3; ++seed) {
        const auto expected = outcome_of(seed, Reading::at_once);
        CHECK(outcome_of(seed, Reading::late) == expected);
        CHECK(outcome_of(seed, Reading::beside) == expected);
    }
}

// The claim itself. The same launches are made again in a process that dry-runs each one that differs at all.
TEST_CASE("whatever is called followed gives no new finding with sampling off, in any order of launches") {
    const std::array kernels{
        fill_from,
        // A ring of `a` elements, a swizzle within a warp, and a window that ends at a pointer.
        kernel_with("add.u64 %i, %i, %b; rem.u64 %i, %i, %a; mad.lo.u64 %at, %i, 8, %p; ld.global.u64 %i, [%at]; "
                    "add.u64 %at, %p, 0; atom.global.add.u64 %i, [%at], %i;"),
        kernel_with(
            "setp.lt.u64 %q, %i, %a; xor.b64 %i, %i, 21; mad.lo.u64 %at, %i, 8, %p; @%q st.global.u64 [%at], %c;"),
        kernel_with("mad.lo.u64 %at, %i, 8, %p; mad.lo.u64 %b, %a, 8, %p; setp.lt.u64 %q, %at, %b; @%q st.global.u64 "
                    "[%at], %c;")};
    const char* const wanted = std::getenv("LAUNCHCHECK_CLAIM_ORDERS");
    std::map<std::pair<bool, bool>, int> outcomes;  // By whether it was followed, and whether it has a mistake.
    for (unsigned seed = 0; seed < (wanted ? std::stoul(wanted) : 150); ++seed) {
        const auto report_in = [&](Sampler::Mode mode) {
            std::mt19937 random{seed};
            Process process{mode};
            const auto* kernel = process.load(kernels.at(seed % kernels.size()));
            // Most runs have few kinds of launch, and some have more than the budget lasts for.
            const bool is_long = seed % 50 < kernels.size();
            const auto launches = is_long ? 1000 : 1 + random() % 40;
            const auto tight = random() % launches;
            for (unsigned i = 0; i < launches; ++i) {
                const auto count = is_long ? 1 + random() % 2000 : 40 + 24 * (random() % 3);
                const auto offset = is_long || seed % kernels.size() != 1 ? 0 : 16 * (random() % 2);
                const auto lead = 128 * (random() % 2);
                const auto bytes = i == tight ? 8 * (count + 16 - random() % 32) + 128 * (count < 16) : 8 * count + 512;
                process.launch(kernel, blocks_for(count),
                               {process.allocate(lead + bytes) + lead, count, offset, random()});
                if (random() % 100 == 0) process.wait();
            }
            return process.end();
        };
        const auto sampled = report_in(Sampler::Mode::usual);
        const auto whole = report_in(Sampler::Mode::all);
        const auto& coverage = sampled.coverage.at(0);
        INFO("seed ", seed);
        CHECK(coverage.launches == whole.coverage.at(0).launches_checked);
        CHECK(coverage.launches - coverage.launches_checked == sampled.totals.launches_passed_over);
        if (!coverage.bounds.is_gap()) CHECK(sampled.findings.size() == whole.findings.size());
        ++outcomes[{!coverage.bounds.is_gap(), !whole.findings.empty()}];
    }
    if (wanted)
        MESSAGE(outcomes[{true, true}], " followed with a mistake, ", outcomes[{true, false}], " without, and ",
                outcomes[{false, true}] + outcomes[{false, false}], " with a gap");
    CHECK(outcomes[{true, true}] > 20);
    CHECK(outcomes[{true, false}] > 20);
    CHECK(outcomes[{false, true}] + outcomes[{false, false}] > 0);
}
