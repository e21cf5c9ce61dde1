#include <doctest/doctest.h>

#include <ostream>
#include <random>

#include "runtime/checks/calls.h"
#include "runtime/checks/captures.h"
#include "runtime/checks/faults.h"
#include "runtime/checks/launches.h"
#include "runtime/process.h"

using namespace launchcheck;
using namespace launchcheck::testing;

namespace {

using Ids = std::vector<std::string>;

const Launch one_warp{{1}, {32}};

}  // namespace

TEST_CASE("stream-race: a set and a copy on two streams race, unless an event or a wait orders them") {
    Process process;
    const auto [one, other] = std::pair{process.new_stream(), process.new_stream()};
    const auto [from, to] = std::pair{process.allocate(256), process.allocate(256)};
    process.transfer(one, {from, 256});
    Ids expected;
    SUBCASE("with nothing between") { expected = {"stream-race"}; }
    SUBCASE("with a wait") { process.wait(); }
    SUBCASE("with an event") { process.order(one, other); }
    process.transfer(other, {to, 256}, from);
    CHECK(process.rules() == expected);
}

TEST_CASE("stream-race: a kernel with a fence excuses only the work that it may order") {
    Process process;
    const auto [one, other] = std::pair{process.new_stream(), process.new_stream()};
    const auto [from, to] = std::pair{process.allocate(256), process.allocate(256)};
    const auto* fenced = process.load(kernel_with("membar.gl;"));
    for (int iteration = 0; iteration < 2; ++iteration) {
        CHECK(process.rules().empty());
        if (iteration == 0) process.launch(fenced, one_warp, {0, 0, 0, 0});
        process.transfer(one, {from, 256});
        process.transfer(other, {to, 256}, from);
        process.wait();
    }
    CHECK(process.rules() == Ids{"stream-race"});
    CHECK(process.end().blind_spots.size() == 1);
}

TEST_CASE("stream-race: a launch is compared by the footprint of one that differed only in data") {
    Process process;
    const auto [one, other] = std::pair{process.new_stream(), process.new_stream()};
    const auto* kernel = process.load(fill_from);
    const auto buffer = process.allocate(256);
    process.launch(kernel, one_warp, {buffer, 32, 0, 1}, one);
    process.wait();
    process.transfer(other, {buffer, 256});
    process.launch(kernel, one_warp, {buffer, 32, 0, 2}, one);
    CHECK(process.dry_runs == 1);
    CHECK(process.rules() == Ids{"stream-race"});
}

TEST_CASE("stream-race: work is compared however much came between, and however often its launch has run") {
    Process process;
    const auto [one, other] = std::pair{process.new_stream(), process.new_stream()};
    const auto* kernel = process.load(fill_from);
    const auto [buffer, elsewhere] = std::pair{process.allocate(256), process.allocate(1 << 20)};
    for (int i = 0; i < 1000; ++i) process.launch(kernel, one_warp, {buffer, 32, 0, 1}, one);
    process.wait();
    SUBCASE("with the second stream not used before") {}
    SUBCASE("with both in use") { process.transfer(other, {elsewhere, 4}); }
    process.launch(kernel, one_warp, {buffer, 32, 0, 1}, one);
    for (std::uint64_t i = 1; i < 5000; ++i) process.transfer(one, {elsewhere + 4 * i, 4});
    CHECK(process.rules().empty());
    process.transfer(other, {buffer, 256});
    CHECK(process.rules() == Ids{"stream-race"});
}

TEST_CASE("stream-race: a library's kernel races with a write of all of its buffer, but not with one of a part") {
    const auto rules_with = [](std::uint64_t bytes, bool is_kernel_first) {
        Process process;
        const auto [one, other] = std::pair{process.new_stream(), process.new_stream()};
        const auto* kernel = process.load(fill_from, "/site-packages/torch/libtorch_cuda.so");
        const auto buffer = process.allocate(1024);
        if (!is_kernel_first) process.transfer(other, {buffer, bytes});
        process.launch(kernel, one_warp, {buffer + 256, 32, 0, 1}, one);
        if (is_kernel_first) process.transfer(other, {buffer, bytes});
        return process.rules();
    };
    for (const bool is_kernel_first : {false, true}) {
        CHECK(rules_with(1024, is_kernel_first) == Ids{"stream-race"});
        CHECK(rules_with(1020, is_kernel_first).empty());
    }
}

TEST_CASE("stream-race: a map with no room left says so, unless the host has waited for the work") {
    const auto blind_spots_with = [](bool waits) {
        Process process;
        const auto [one, other] = std::pair{process.new_stream(), process.new_stream()};
        const auto buffer = process.allocate(1 << 20);
        for (std::uint64_t i = 0; i <= AccessMap::most_entries; ++i) {
            process.transfer(i % 2 == 0 ? one : other, {buffer + 4 * i, 4});
            if (waits && i % 1000 == 0) process.wait();
        }
        return process.end().blind_spots.size();
    };
    CHECK(blind_spots_with(true) == 0);
    CHECK(blind_spots_with(false) == 1);
}

// The model keeps every copy and set, and for each pair of streams which work of the first the second has waited for.
TEST_CASE("stream-race: the map of accesses finds the first race where a list of all accesses does") {
    struct Access {
        std::size_t stream;
        int time;
        Extent bytes;
        std::optional<std::uint64_t> written;
    };
    int races = 0;
    for (unsigned seed = 0; seed < 300; ++seed) {
        std::mt19937 random{seed};
        Process process;
        const std::array streams{process.new_stream(), process.new_stream(), process.new_stream()};
        const auto [buffer, sink] = std::pair{process.allocate(64), process.allocate(1 << 20)};
        std::array<std::array<int, 3>, 3> past{};
        std::vector<Access> all;
        bool has_race = false;
        for (int time = 1; time < 200 && !has_race; ++time) {
            const auto [stream, other] = std::pair{random() % 3, random() % 3};
            if (random() % 4 != 0) {
                process.order(streams.at(other), streams.at(stream));
                past.at(other).at(other) = time;
                for (std::size_t i = 0; i < 3; ++i)
                    past.at(stream).at(i) = std::max(past.at(stream).at(i), past.at(other).at(i));
                continue;
            }
            const auto start = random() % 60;
            const Access access{stream,
                                time,
                                {buffer + start, 1 + random() % std::min<std::uint64_t>(24, 64 - start)},
                                random() % 2 == 0 ? std::optional<std::uint64_t>{random() % 2} : std::nullopt};
            if (access.written) process.transfer(streams.at(stream), access.bytes, {}, *access.written);
            if (!access.written)
                process.transfer(streams.at(stream), {sink + 64 * time, access.bytes.size}, access.bytes.base);
            has_race = std::ranges::any_of(all, [&](const Access& each) {
                return each.stream != stream && each.time > past.at(stream).at(each.stream) &&
                       each.bytes.overlaps(access.bytes) && each.written != access.written;
            });
            all.push_back(access);
            INFO("seed ", seed, " at ", time);
            REQUIRE(process.rules().size() == (has_race ? 1 : 0));
        }
        races += has_race ? 1 : 0;
    }
    CHECK(races > 100);
}

TEST_CASE("uninitialized-read: a buffer stays unwritten however many launches write elsewhere") {
    Process process;
    const auto [from, to] = std::pair{process.allocate(256), process.allocate(256 * 1000)};
    const auto* fill = process.load(fill_from);
    for (std::uint64_t i = 0; i < 1000; ++i) process.launch(fill, one_warp, {to + 256 * i, 32, 0, 0});
    Ids expected{"uninitialized-read"};
    SUBCASE("but not once one may have written it") {
        process.launch(fill, one_warp, {from, 1, 0, 0});
        expected = {};
    }
    SUBCASE("or a copy of rows has run") {
        process.append(record::Transfer{});
        expected = {};
    }
    SUBCASE("with nothing more") {}
    process.launch(process.load(kernel_with("mad.lo.u64 %at, %i, 8, %p; ld.global.u64 %b, [%at]; mul.lo.u64 %b, %b, 3; "
                                            "mad.lo.u64 %at, %i, 8, %a; st.global.u64 [%at], %b;")),
                   one_warp, {from, to, 0, 0});
    CHECK(process.rules() == expected);
}

TEST_CASE("uninitialized-read: a kernel uses a buffer of which a set has written all, or only half") {
    const auto rules_after_set = [](std::uint64_t bytes) {
        Process process;
        const auto [from, to] = std::pair{process.allocate(256), process.allocate(256)};
        process.transfer(nullptr, {from, bytes});
        const auto* kernel =
            process.load(kernel_with("mad.lo.u64 %at, %i, 8, %p; ld.global.u64 %b, [%at]; mul.lo.u64 %b, %b, 3; "
                                     "mad.lo.u64 %at, %i, 8, %a; st.global.u64 [%at], %b;"));
        process.launch(kernel, one_warp, {from, to, 0, 0});
        return process.rules();
    };
    CHECK(rules_after_set(256).empty());
    CHECK(rules_after_set(128) == Ids{"uninitialized-read"});
}

TEST_CASE("grid-too-small waits for the next launch, which may do the rest") {
    const auto rules_with = [](bool has_tail) {
        Process process;
        const auto* kernel = process.load(fill_from);
        const auto buffer = process.allocate(8 * 100);
        process.launch(kernel, {{3}, {32}}, {buffer, 100, 0, 0});
        CHECK(process.rules().empty());
        if (has_tail) process.launch(kernel, one_warp, {buffer, 4, 96, 0});
        process.end();
        return process.rules();
    };
    CHECK(rules_with(true).empty());
    CHECK(rules_with(false) == Ids{"grid-too-small"});
}

TEST_CASE("grid-too-small: a library's kernel does the rest only if it gets a pointer to that") {
    const auto rules_with = [](std::uint64_t offset, std::uint64_t count) {
        Process process;
        const auto buffer = process.allocate(8 * 100);
        process.launch(process.load(fill_from), {{3}, {32}}, {buffer, 100, 0, 0});
        process.launch(process.load(fill_from, "/site-packages/torch/libtorch_cuda.so"), one_warp,
                       {buffer + offset, count, 0, 0});
        process.end();
        return process.rules();
    };
    CHECK(rules_with(8 * 96, 4).empty());
    CHECK(rules_with(0, 99) == Ids{"grid-too-small"});
}

TEST_CASE("stale-handle: a stream is used after it was destroyed") {
    Process process;
    const HandleCheck check{process.check};
    auto* const stream = process.new_stream();
    CHECK(!check.on(event::UsingStream{stream}));
    process.state.on(event::StreamEnding{stream});
    CHECK(check.on(event::UsingStream{stream}));
    CHECK(process.rules() == Ids{"stale-handle"});
}

TEST_CASE("forked-process: only a child's calls that find CUDA uninitialised are explained") {
    const Trace start;
    const event::Failure uninitialised{"cuMemAlloc", {error::not_initialized}};
    Process parent;
    CHECK(!ForkCheck{parent.check}.on(uninitialised));
    Process child{Sampler::Mode::usual, &start};
    ForkCheck check{child.check};
    CHECK(!check.on({"cuMemAlloc", {error::out_of_memory}}));
    CHECK(check.on(uninitialised));
    CHECK(child.rules() == Ids{"forked-process"});
}

TEST_CASE("a call that goes past the hooks is a blind spot, and no race is reported after it") {
    Process process;
    const event::Unwatched unwatched{"a new call"};
    process.state.on(unwatched);
    CallCheck{process.check}.on(unwatched);
    const auto [from, to] = std::pair{process.allocate(256), process.allocate(256)};
    const auto [one, other] = std::pair{process.new_stream(), process.new_stream()};
    process.transfer(one, {from, 256});
    process.transfer(other, {to, 256}, from);
    CHECK(process.rules().empty());
    CHECK(process.end().blind_spots == Ids{"a new call"});
}

TEST_CASE("graph-freed-memory: a replay's node points into an allocation that was freed") {
    Process process;
    auto buffer = process.allocate(256);
    const GraphKernel node{.origin = {std::make_shared<LoadedKernel>("k"), nullptr, {}, process.state.clock.tick()},
                           .arguments = {{{0, 8}}, {reinterpret_cast<const char*>(&buffer), 8}}};
    process.state.memory();
    process.state.executables.built(&process, {node});
    const auto replay = [&] {
        event::Attempt attempt{"cuGraphLaunch", {&process}};
        event::Replaying replaying{attempt};
        process.state.on(replaying);
        GraphCheck{process.check}.on(replaying);
        return process.rules();
    };
    CHECK(replay().empty());
    process.free(buffer);
    CHECK(replay() == Ids{"graph-freed-memory"});
}

TEST_CASE("a kernel that the driver would not describe is a blind spot") {
    Process process;
    const event::Attempt attempt{"cuLaunchKernel", {&process}};
    const event::KernelAccepted accepted{attempt, process.log};
    LimitCheck{process.check}.on(accepted);
    CHECK(process.end().blind_spots.size() == 1);
}

TEST_CASE("kernels that still run at the end are a blind spot") {
    Process process;
    FaultCheck check{process.check};
    check.on(event::Pausing{});
    CHECK(process.end().blind_spots.empty());
    check.on(event::Pausing{.is_still_running = true});
    CHECK(process.end().blind_spots.size() == 1);
}
