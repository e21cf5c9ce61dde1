#include "dryrun/snapshot.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <ostream>

#include "devices/stored_device.h"
#include "programs/fill_kernel.h"
#include "support/command.h"

using namespace launchcheck;

TEST_CASE("an image is unpacked once, for all of its kernels and all that is asked of them") {
    auto bytes = testing::read_file(testing::image("limits.fatbin"));
    ImageCode image{Bytes{bytes}};
    REQUIRE(image.code("plain", {9, 0}).program);
    REQUIRE(image.declared("plain", {9, 0}));
    std::ranges::fill(bytes, '\0');
    CHECK(image.code("bounds200", {9, 0}).program);
    CHECK(image.declared("bounds200", {9, 0})->launch_bounds == 200);
    CHECK(image.traits("bounds200", {9, 0}));
    CHECK_THROWS_AS(image.declared("plain", {8, 0}), InputError);
}

TEST_CASE("a dry run knows only its snapshot's memory") {
    const std::array<std::uint32_t, 3> arguments{4096, 0, 64};
    Snapshot snapshot{std::make_shared<KernelCode>(ImageCode{Bytes{fill_ptx}}.code("fill", {9, 0})),
                      {.block = {64}},
                      {.symbol = "fill"},
                      named_device("sm_90"),
                      {reinterpret_cast<const char*>(arguments.data()), sizeof arguments}};
    CHECK(dry_run(snapshot).findings.empty());
    CHECK(dry_run(snapshot).gap.value().reason == Reason::unknown_buffer);

    snapshot.buffers = {{4096, 256}};
    CHECK(dry_run(snapshot).findings.empty());

    snapshot.buffers = {{4096, 252}};
    CHECK(dry_run(snapshot).findings.at(0).severity == Severity::error);

    RangeMap<Extent> others;
    others.insert({4096 + 252, 4});
    snapshot.allocations = std::make_shared<RangeMap<Extent>>(others);
    CHECK(dry_run(snapshot).findings.at(0).notes.at(0) == "That address lies in another allocation.");
    CHECK(dry_run(snapshot).findings.at(0).severity == Severity::error);
}

TEST_CASE("a pointer whose accesses all lie in another buffer gives no finding, and leaves a gap") {
    const std::string ptx = R"(.version 8.0
        .target sm_90
        .address_size 64
        .entry k(.param .u64 p) { .reg .b64 %p; ld.param.u64 %p, [p]; st.global.u32 [%p+4096], 1; ret; })";
    const std::uint64_t pointer = 4096;
    RangeMap<Extent> all;
    all.insert({8192, 256});
    const Snapshot snapshot{.code = std::make_shared<KernelCode>(ImageCode{Bytes{ptx}}.code("k", {9, 0})),
                            .device = named_device("sm_90"),
                            .arguments = {reinterpret_cast<const char*>(&pointer), sizeof pointer},
                            .buffers = {{4096, 256}},
                            .allocations = std::make_shared<RangeMap<Extent>>(all)};
    CHECK(dry_run(snapshot).findings.empty());
    CHECK(dry_run(snapshot).gap.value().reason == Reason::base_pointer);
}
