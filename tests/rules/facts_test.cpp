// The rules that judge a load or a fault.

#include <doctest/doctest.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "limits/images.h"
#include "model/text.h"
#include "rules/faults.h"

using namespace launchcheck;

namespace {

Finding for_gpu(ComputeCapability device, Target target, std::optional<PtxVersion> version = {},
                std::optional<PtxVersion> newest = {}) {
    return image_finding({"libapp.so", {{target, {1, version}}}, device, "", newest}, {});
}

PastLaunch launch_of(const std::string& kernel, std::uint64_t argument, Pointee::Kind kind = {},
                     std::uint32_t size = 8) {
    std::string bytes(size, '\0');
    std::memcpy(bytes.data(), &argument, sizeof argument);
    return {.kernel = kernel, .arguments = {{{0, size}}, bytes}, .pointees = std::vector<Pointee>(size / 8, {kind})};
}

std::vector<Finding> judged(const FaultFacts& facts, int code = error::illegal_address) {
    return fault_findings(facts, {code}, {}, [](const Trace*, std::string_view) { return Site{}; });
}

std::string order(const FaultFacts& facts, int code = error::illegal_address) {
    std::vector<std::string> names;
    const auto findings = judged(facts, code);
    for (const auto& suspect : findings.back().suspects) names.push_back(suspect.kernel.substr(0, 1));
    return joined(names, "");
}

}  // namespace

TEST_CASE("no-kernel-image: it says why the nearest code does not run") {
    const auto minor = for_gpu({8, 6}, {{8, 9}});
    CHECK(minor.message == "libapp.so has no code for sm_86");
    CHECK(minor.notes.at(1) == "Code for sm_89 does not run on an older minor version.");
    CHECK(for_gpu({10, 0}, {{9, 0}, Target::Reach::architecture}).notes.at(1) ==
          "Code for sm_90a runs on that one architecture alone.");
    CHECK(for_gpu({12, 0}, {{10, 0}, Target::Reach::family}).notes.at(1) ==
          "Code for sm_100f runs only on compute capability 10.x, from 10.0 on.");
}

TEST_CASE("ptx-version: toolkit 11.3 on the driver of 11.2, and 13.2 on that of 13.0") {
    const Target ptx{{7, 5}, {}, Target::Form::ptx};
    CHECK(for_gpu({8, 6}, ptx, PtxVersion{7, 3}, PtxVersion{7, 2}).message ==
          "libapp.so needs PTX 7.3, and this driver compiles PTX up to 7.2");
    CHECK(for_gpu({9, 0}, ptx, PtxVersion{9, 2}, PtxVersion{9, 0}).fix->text.starts_with("Build it for sm_90 too."));
}

TEST_CASE("kernel-fault: a zero is evidence as far as it is known to be a pointer") {
    using enum Pointee::Kind;
    CHECK(order({.unfinished = {launch_of("a(float*)", 0), launch_of("b", 0), launch_of("c(long)", 0)}}) == "abc");
    CHECK(judged({.unfinished = {launch_of("b", 0), launch_of("c(long)", 0)}}).size() == 1);
    CHECK(judged({.unfinished = {launch_of("b", 0), launch_of("c(long)", 0)},
                  .finished = {launch_of("b", 1 << 20, allocation)}})
              .front()
              .rule == "bad-pointer");
}

TEST_CASE("kernel-fault: a null pointer with which the kernel has finished before is no evidence") {
    CHECK(judged({.unfinished = {launch_of("a(float*)", 0)}, .finished = {launch_of("a(float*)", 0)}}).size() == 1);
}

TEST_CASE("kernel-fault: a word in a struct ranks a suspect, but is no bad-pointer") {
    const FaultFacts facts{
        .unfinished = {launch_of("a(S)", 1ULL << 40, Pointee::Kind::freed, 24), launch_of("b(long)", 1)}};
    CHECK(order(facts) == "ab");
    CHECK(judged(facts).size() == 1);
}

TEST_CASE("kernel-fault: it says \"this kernel\" only when no other is left") {
    FaultFacts facts{.unfinished = {launch_of("a(long)", 1), launch_of("a(long)", 2)}};
    CHECK(judged(facts, error::launch_timeout).back().message == "this kernel ran until the watchdog ended it");
    facts.some_were_dropped = true;
    CHECK(judged(facts, error::assertion).back().message == "a kernel failed an assert, perhaps this one");
    CHECK(judged({}, error::misaligned_address).back().message == "a kernel accessed a misaligned address");
}

TEST_CASE("kernel-fault: a count or a float is no pointer, although the host has memory there") {
    using enum Pointee::Kind;
    for (const auto& innocent :
         {launch_of("a", 0x400000, host_memory), launch_of("a(long)", 0x400000, host_memory),
          launch_of("a(S)", 0x3f800000, host_memory, 24), launch_of("a(double)", 1ULL << 46, host_memory),
          launch_of("a(S)", 1ULL << 46, host_memory, 1048)})
        CHECK(order({.unfinished = {innocent, launch_of("b(long)", 1)}}) == "ba");
    for (const auto& guilty : {launch_of("a(float*)", 0x400000, host_memory), launch_of("a", 1ULL << 46, host_memory)})
        CHECK(order({.unfinished = {guilty, launch_of("b(long)", 1)}}) == "ab");
}

TEST_CASE("kernel-fault: what a dry run has found weighs more than being last, and less than a bad pointer") {
    FaultFacts facts{.unfinished = {launch_of("a(long)", 1), launch_of("b(float*)", 1ULL << 46, Pointee::Kind::freed),
                                    launch_of("c(long)", 1)}};
    facts.unfinished[0].foreseen.fault = "an index wraps";
    CHECK(order(facts) == "bac");
    CHECK(order(facts, error::assertion) == "cba");
}

TEST_CASE("kernel-fault: a guess is left out beside what a dry run has found") {
    FaultFacts facts{.unfinished = {launch_of("a", 0)}};
    CHECK(judged(facts).back().suspects[0].evidence ==
          std::vector<std::string>{"Argument 0 is 0, and may be a pointer."});
    facts.unfinished[0].foreseen.fault = "an index wraps";
    CHECK(judged(facts).back().suspects[0].evidence ==
          std::vector<std::string>{"The dry run found that an index wraps."});
}

TEST_CASE("kernel-fault: its fix refers to a bad pointer only if that is certain") {
    FaultFacts facts{.unfinished = {launch_of("a(float*)", 1ULL << 46, Pointee::Kind::freed)}};
    CHECK(judged(facts).back().fix->text.starts_with("First mend the bad pointer"));
    facts.unfinished.push_back(launch_of("b(long)", 1));
    CHECK(judged(facts).back().fix->text.starts_with("Run again with --faults mark"));
}

TEST_CASE("kernel-fault: an assert tells its kernel by its function, its file, or its thread") {
    FaultFacts facts{.unfinished = {launch_of("a(long)", 1), launch_of("b(long)", 1), launch_of("c(long)", 1)}};
    for (auto& each : facts.unfinished) {
        each.launch = {{4}, {32}};
        each.traits.asserts = true;
    }
    facts.unfinished[0].launch.grid = {8};
    facts.unfinished[0].symbol = "_Z16gpu_index_kernel";
    facts.unfinished[1].source = "/tmp/b.py";
    const auto first_for = [&](const std::string& place, int block) {
        facts.assert_printed = format("{}: block: [{},0,0], thread: [31,0,0] Assertion `x: y` failed.", place, block);
        return order(facts, error::assertion).front();
    };
    CHECK(first_for("k.cu:1: void a(T) [with T = long]", 0) == 'a');
    CHECK(judged(facts, error::assertion).back().kernel == "a(long)");
    CHECK(first_for("/tmp/b.py:41: unknown", 0) == 'b');
    CHECK(judged(facts, error::assertion).back().message == "one of 3 suspects failed an assert, most likely this one");
    CHECK(first_for("/src/IndexKernel.cu:113: operator()", 0) == 'a');
    CHECK(first_for("k.cu:1: helper", 3) == 'c');
    CHECK(first_for("k.cu:1: helper", 4) == 'a');
}
