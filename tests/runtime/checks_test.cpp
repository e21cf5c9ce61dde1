#include <doctest/doctest.h>

#include <ostream>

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
    SUBCASE("with an event") {
        auto* const event = as_handle<CUevent>(&process);
        process.state.event_recorded(event, one, process.state.clock.tick());
        process.state.order.waits_for(process.state.key_of(other), event);
    }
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
    CHECK(process.dry_runs_in_calls == 1);
    CHECK(process.rules() == Ids{"stream-race"});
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
        CHECK(process.state.slow_path_holds == 1);
        if (has_tail) process.launch(kernel, one_warp, {buffer, 4, 96, 0});
        process.end();
        CHECK(process.state.slow_path_holds == 0);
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
    process.state.executables.built(&process, {node});
    const auto replay = [&] {
        event::Attempt attempt{"cuGraphLaunch", {&process}};
        event::Replaying replaying{attempt};
        process.state.on(replaying);
        GraphCheck{process.check}.on(replaying);
        return process.rules();
    };
    CHECK(replay().empty());
    process.state.on(event::Freed{"cuMemFree", buffer, 1, {}, process.state.clock.tick()});
    CHECK(replay() == Ids{"graph-freed-memory"});
}

TEST_CASE("a kernel that the driver would not describe is a blind spot") {
    Process process;
    const event::Attempt attempt{"cuLaunchKernel", {&process}};
    const event::KernelAccepted accepted{attempt};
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
