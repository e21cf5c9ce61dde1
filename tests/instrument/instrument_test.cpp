#include <doctest/doctest.h>

#include <fstream>
#include <ostream>

#include "binary/cubin.h"
#include "binary/image.h"
#include "instrument/kernels.h"
#include "model/input.h"
#include "model/text.h"
#include "support/command.h"

using namespace launchcheck;
using namespace launchcheck::testing;

namespace {

// Writes the instrumented kernels of an image, and returns their files.
Words write_instrumented(const std::string& path) {
    const auto image = read_file(path);
    Words files;
    const auto modules = modules_of(Bytes{image});
    for (const auto& code : modules.at(0)) {
        const Unpacked unpacked{code};
        if (!code.target.is_ptx() && modules[0].size() > 1) continue;
        const auto source =
            code.target.is_ptx() ? std::string{unpacked.bytes().view()} : cubin_ptx(Elf{unpacked.bytes()});
        const KernelCode all{.outline = std::make_shared<ptx::Outline>(ptx::outline_of(source))};
        for (const auto symbol : all.outline->kernels) {
            if (symbol != "recurses")
                std::ofstream{files.emplace_back(scratch_path())}
                    << ptx::instrument(all, std::string{symbol}, {128}).ptx;
        }
    }
    return files;
}

void check_assembles(const std::string& file) {
    const auto outcome = execute({PTXAS, "-arch=sm_90a", "-O0", file, "-o", "/dev/null"});
    INFO(outcome.err);
    CHECK(outcome.status == 0);
}

}  // namespace

TEST_CASE("ptxas takes the instrumented kernel of every kernel of the tests") {
    for (const std::string name :
         {"gpu_checks.ptx", "correct.fatbin", "wrong.fatbin", "correct_debug.fatbin", "wrong_debug.fatbin",
          "tensors.cubin", "as_triton.cubin", "faults.fatbin", "limits.fatbin"}) {
        INFO(name);
        const auto files = write_instrumented(TEST_FILES "/images/" + name);
        CHECK(!files.empty());
        for (const auto& file : files) check_assembles(file);
    }
    for (const auto* path : {TEST_SOURCES "/programs/declared.ptx", TEST_SOURCES "/data/clang/unoptimised.ptx"}) {
        for (const auto& file : write_instrumented(path)) check_assembles(file);
    }
}

TEST_CASE("ptxas takes the instrumented kernel of each form of access and call") {
    const std::string before = ".func touch { .reg .b32 %r; ld.const.u32 %r, [table+4]; st.global.u32 [counter], %r; }";
    const std::string variables =
        ".const .align 4 .b8 table[8]; .global .u32 counter; .extern .shared .align 16 .b8 tile[];";
    const auto file = scratch_path();
    std::ofstream{file} << instrumented_with(R"(
        mov.u32 %r2, tile; setp.eq.u32 %p0, %r8, 0;
        cp.async.ca.shared.global [%r2], [%d0], 4;
        cp.async.ca.shared.global [%r2], [%d0+8], 8, 3;
        @!%p0 cp.async.cg.shared.global.L2::128B [%r2], [%d0], 16, %r8;
        cp.async.cg.shared.global [%r2], [%d0], 16, %p0;
        cp.async.cg.shared.global.L2::cache_hint [%r2], [%d0], 16, %d2;
        ld.global.nc.v2.u32 {%r3, _}, [%d0];
        ld.global.u64 %d1, [%d1];
        add.u32 %r2, %r2, %r8; @%p0 atom.shared::cta.cas.b32 %r3, [%r2], 0, 1;
        @%p0 call touch; call.uni touch, ();
        cases: .branchtargets a, b; brx.idx %r8, cases; a: @%p0 trap; b: @%p0 exit;)",
                                             variables + before)
                               .ptx;
    check_assembles(file);
}

TEST_CASE("a kernel that cannot be instrumented is told why") {
    const auto reason = [](const std::string& body, const std::string& before = "") {
        try {
            instrumented_with(body, before);
        } catch (const InputError& error) {
            return std::string{error.what()};
        }
        return std::string{};
    };
    CHECK(reason("call %d8, (), form;") == "it calls a function through a pointer");
    CHECK(reason("call other, ();") == "it calls other, whose PTX is not at hand");
    CHECK(reason("call f, ();", ".func f() { call g, (); } .func g() { call f, (); }") == "a function calls itself");
    CHECK(reason("mov.u64 %d3, f;", ".func f() { ret; }") == "it takes the address of a function");
}

TEST_CASE("a shared access is checked only if its index comes from data") {
    const auto checked = [](const std::string& index) {
        return instrumented_with(
                   format("mov.u32 %r2, tile; shfl.sync.idx.b32 %r3, {}, 0, 31, -1; mad.lo.u32 %r2, %r3, 4, %r2;"
                          "st.shared.u32 [%r2], 1;",
                          index),
                   ".shared .align 4 .b8 tile[64];")
            .plan.accesses.size();
    };
    CHECK(checked("%r8") == 1);
    CHECK(checked("%r1") == 0);
}

TEST_CASE("an atomic whose result nothing reads becomes a reduction, unless a fence may depend on it") {
    const auto reduces = [](const std::string& rest) {
        return contains(instrumented_with("atom.global.add.u32 %r2, [%d0], 1;" + rest).ptx, "red.global.add.u32");
    };
    CHECK(reduces(""));
    CHECK(!reduces("st.global.u32 [%d1], %r2;"));
    CHECK(!reduces("membar.gl;"));
}

TEST_CASE("an instrumented kernel names no newer version of PTX than the driver knows") {
    const auto source = module_with("");
    const auto version_for = [&](PtxVersion newest) {
        return ptx::instrument(code_in(source), "k", {.version = newest}).ptx.substr(0, 12);
    };
    CHECK(version_for({7, 8}) == ".version 7.8");
    CHECK(version_for({9, 0}) == ".version 8.0");
}

TEST_CASE("a bulk copy is not checked, and the plan names it") {
    const auto plan = instrumented_with("cp.async.bulk.global.shared::cta.bulk_group [%d0], [%r2], 16;").plan;
    CHECK(plan.unchecked.value().instruction == "cp.async.bulk.global.shared::cta.bulk_group");
}
