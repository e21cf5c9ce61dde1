#include <doctest/doctest.h>

#include <cstdint>
#include <string>

#include "dryrun/liveness.h"
#include "dryrun/parser.h"
#include "dryrun/witnesses.h"
#include "model/input_error.h"

using namespace launchcheck;

namespace {

ptx::Program program_of(const std::string& body) {
    return ptx::parse_kernel(
               ptx::outline_of(
                   ".version 8.0 .target sm_90 .entry k(.param .u64 p) { .reg .b32 %r<9>; .reg .b64 %d<9>; .reg .pred "
                   "%p<3>;\n"
                   ".shared .align 4 .b32 s[4]; mov.u32 %r0, s; mov.u32 %r1, %tid.x;\n" +
                   body + " ret; }"),
               "k")
        .value();
}

ptx::DryRun run(const std::string& body) {
    return ptx::dry_run(
        {program_of(body), {{2}, {8}}, std::string(8, '\0'), {}, [](std::uint64_t) { return std::nullopt; }});
}

const std::string overrun = "mad.lo.u32 %r2, %r1, 4, %r0; st.shared::cta.u32 [%r2], 1;";

}  // namespace

TEST_CASE("a witness needs every step to its access to be known") {
    CHECK(run(overrun).witnesses.at(0).value == 28);
    CHECK(run("ld.shared.u32 %r1, [s];" + overrun).witnesses.empty());
    CHECK(run("frobnicate.u32 %r1, %r1;" + overrun).witnesses.empty());
    CHECK(run("add.sat.s32 %r1, %r1, 1;" + overrun).witnesses.empty());
    CHECK(run("div.u32 %r1, %r1, 0;" + overrun).witnesses.empty());
    CHECK(run("ld.shared.u32 %r3, [s]; setp.eq.u32 %p0, %r3, 0; @%p0 ret;" + overrun).witnesses.empty());
    CHECK(run("@%p0 st.shared.u32 [s+16], 1;").witnesses.empty());
    CHECK(run("call.uni unseen, ();" + overrun).witnesses.empty());
}

TEST_CASE("nothing is concluded from the address that we made up for an array") {
    CHECK(run("setp.lt.u32 %p0, %r0, 1000000; @%p0 ret;" + overrun).witnesses.empty());
}

TEST_CASE("an access is as wide as its vector") {
    CHECK(run("ld.shared.v2.u32 {%r2, %r3}, [s+8];").witnesses.empty());
    CHECK(run("st.shared.v2.u32 [s+12], {%r2, %r3};").witnesses.size() == 1);
    CHECK(run("ld.shared.u32 %r2, [s+-4];").witnesses.at(0).value == -4);
}

TEST_CASE("a register of an inner scope hides the outer one only there") {
    CHECK(run("{ .reg .b32 %r1; mov.u32 %r1, 0; }" + overrun).witnesses.size() == 1);
    CHECK(run("{ .reg .b32 %r1; mov.u32 %r1, 0;" + overrun + "}").witnesses.empty());
}

TEST_CASE("a loop that never ends, and a kernel that is too long, cost bounded work") {
    CHECK(!run("again: bra again;").is_idle);
    std::string many;
    for (std::size_t i = 0; i <= ptx::most_instructions; ++i) many += "ret;";
    CHECK_THROWS_AS(program_of(many), InputError);
}

TEST_CASE("an index whose value goes nowhere is not used") {
    const auto use = ptx::axis_use(
        program_of("mov.u32 %r3, %ctaid.y; add.u32 %r3, %r3, 1; mov.u32 %r4, %ctaid.z; st.global.u32 [%d0], %r4;"));
    CHECK(!use.reads_thread(Axis::x));
    CHECK(!use.reads_block(Axis::y));
    CHECK(use.reads_block(Axis::z));
    CHECK(!use.has_other_identity);
    CHECK(ptx::axis_use(program_of("mov.u32 %r3, %smid;")).has_other_identity);
}
