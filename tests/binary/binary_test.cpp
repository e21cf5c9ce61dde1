#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>

#include "binary/bytes.h"
#include "binary/core_dump.h"
#include "binary/cubin.h"
#include "binary/image.h"
#include "binary/image_code.h"
#include "programs/fill_kernel.h"
#include "support/command.h"
#include "support/dumps.h"

using namespace launchcheck;
using testing::image;
using testing::read_file;

namespace {

std::vector<Kernel> kernels(const std::string& bytes, ComputeCapability device = {9, 0}) {
    const auto modules = modules_of(Bytes{bytes});
    const auto* code = modules.empty() ? nullptr : code_for(modules.front(), device);
    return code ? kernels_of(*code) : std::vector<Kernel>{};
}

Kernel named(const std::vector<Kernel>& all, const std::string& symbol) {
    const auto found = std::ranges::find(all, symbol, &Kernel::symbol);
    REQUIRE_MESSAGE(found != all.end(), symbol);
    return *found;
}

std::string chosen(const std::string& bytes, ComputeCapability device) {
    const auto modules = modules_of(Bytes{bytes});
    const auto* code = code_for(modules.at(0), device);
    return code ? code->target.name() : "nothing";
}

}  // namespace

TEST_CASE("a cubin tells what each kernel needs and declares") {
    const auto all = kernels(read_file(image("limits.cubin")));
    CHECK(named(all, "registers80").registers == 80);
    CHECK(named(all, "bounds200").launch_bounds == 200);
    CHECK(!named(all, "plain").launch_bounds);
    CHECK(named(all, "barriers9").barriers == 9);
    CHECK(named(all, "max_cluster6").max_cluster_blocks == 6);
    CHECK(named(all, "cluster3x2x2").required_cluster == Dim3{3, 2, 2});
    CHECK(named(all, "mixed_parameters").parameters == std::vector<Parameter>{{0, 8}, {8, 1}, {16, 8}, {24, 2}});
    CHECK(named(all, "_ZN5named5scaleIfEEvPT_5Large").parameters == std::vector<Parameter>{{0, 8}, {8, 5000}});
}

TEST_CASE("static shared memory is the driver's figure, without the reserve that sm_90 cubins count in") {
    for (const auto& all :
         {kernels(read_file(image("limits.cubin"))), kernels(read_file(image("limits_sm_80.cubin")), {8, 0})}) {
        CHECK(named(all, "static1000").static_shared == 1000);
        CHECK(named(all, "plain").static_shared == 0);
    }
}

TEST_CASE("PTX declares what its cubin does") {
    for (const auto& path :
         {image("declared.cubin"), std::string{TEST_SOURCES "/programs/declared.ptx"}, image("declared_lz4.fatbin")}) {
        if (path.ends_with("lz4.fatbin") && !std::filesystem::exists(path))
            continue;  // Only nvcc 12.8 can be asked for it.
        const auto all = kernels(read_file(path));
        CHECK(named(all, "required32x4").required_block == Dim3{32, 4, 1});
        CHECK(named(all, "bounds8x8x2").launch_bounds == 128);
        CHECK(named(all, "any_cluster").needs_cluster);
    }
}

TEST_CASE("PTX's comments, strings, pragmas and declarations are not kernels") {
    const auto all = kernels(
        "\xEF\xBB\xBF// .entry a() {\r\n.version 8.0\r\n.target sm_80, debug\r\n.file 1 \".entry b // \"\r\n"
        "/* .entry c() { */ .extern .entry d();\r\n.entry e() .pragma \"nounroll\"; .maxntid 0x40 { ret; }");
    REQUIRE(all.size() == 1);
    CHECK(all[0].symbol == "e");
    CHECK(all[0].launch_bounds == 64);
    CHECK(!all[0].registers);
}

TEST_CASE("a fatbin's packed code is the cubin's") {
    CHECK(kernels(read_file(image("limits.fatbin"))) == kernels(read_file(image("limits.cubin"))));
}

TEST_CASE("the code for a GPU is the newest machine code of its major version, or else PTX") {
    const auto fatbin = read_file(image("limits.fatbin"));
    CHECK(chosen(fatbin, {7, 5}) == "nothing");
    CHECK(chosen(fatbin, {8, 6}) == "sm_80");
    CHECK(chosen(fatbin, {9, 0}) == "sm_90");
    CHECK(chosen(fatbin, {12, 0}) == "PTX for sm_90");
    CHECK(chosen(read_file(image("declared.cubin")), {9, 0}) == "sm_90a");
    CHECK(chosen(".version 8.0 .target sm_90a", {10, 0}) == "nothing");
    CHECK(chosen(".version 8.8 .target sm_100f", {10, 3}) == "PTX for sm_100f");
    CHECK(chosen(".version 8.8 .target sm_100f", {12, 0}) == "nothing");
}

TEST_CASE("a program holds its fatbins in a section") {
    CHECK(named(kernels(read_file(testing::program("stripped")), {7, 5}), "_Z8multiplyPKfS0_Pfi").parameters->size() ==
          4);
    CHECK_THROWS_WITH(kernels(read_file(testing::tool)), "it holds no CUDA code");
}

TEST_CASE("an image in memory is measured from its headers") {
    for (const auto& path :
         {image("limits.cubin"), image("limits.fatbin"), std::string{TEST_SOURCES "/programs/declared.ptx"}}) {
        const auto bytes = read_file(path);
        CHECK(accepted_image(bytes.c_str()).size() == bytes.size());
    }
}

TEST_CASE("a static library holds the modules of its objects") {
    const auto bytes = read_file(image("libobjects.a"));
    const auto modules = modules_of(Bytes{bytes});
    REQUIRE(modules.size() == 2);
    CHECK(kernels_of(modules[1].at(0)).at(0).symbol == "_Z5scalePf");
    CHECK_THROWS_WITH(kernels("!<arch>\n"), "it holds no CUDA code");
    CHECK_THROWS_WITH(kernels("!<thin>\n"), "a thin archive holds only the names of its objects");
}

TEST_CASE("PTX lays out parameters as a cubin does") {
    const auto fatbin = read_file(image("limits.fatbin"));
    const auto from_ptx = kernels(fatbin, {12, 0});
    for (const auto& kernel : kernels(fatbin)) CHECK(named(from_ptx, kernel.symbol).parameters == kernel.parameters);
    CHECK(kernels(".version 8.0 .target sm_80 .entry e(.param .u8 a, .param .u64 .ptr .global .align 16 b) {}")
              .at(0)
              .parameters == std::vector<Parameter>{{0, 1}, {8, 8}});
}

TEST_CASE("a kernel's local memory is its stack") {
    CHECK(named(kernels(read_file(image("faults.fatbin"))), "local262144").local == 262144);
    CHECK(named(kernels(read_file(image("limits.cubin"))), "plain").local == 0);
}

TEST_CASE("machine code and PTX tell what a kernel's instructions do") {
    const auto bytes = read_file(image("faults.fatbin"));
    const auto module = modules_of(Bytes{bytes}).at(0);
    REQUIRE(module.size() == 2);
    for (const auto& code : module) {
        const Unpacked unpacked{code};
        ImageCode alone{unpacked.bytes()};
        for (const auto& kernel : kernels_of(code)) {
            INFO(code.target.name(), " ", kernel.symbol);
            const auto traits = alone.traits(kernel.symbol, code.target.capability).value();
            CHECK(traits.asserts == (kernel.symbol == "fault_by_assert"));
            CHECK(traits.traps == (kernel.symbol == "fault_by_trap"));
            CHECK(traits.uses_dynamic_shared == (kernel.symbol == "fault_by_shared"));
            CHECK(traits.starts_dependents == (kernel.symbol == "primary" && !code.target.is_ptx()));
        }
        CHECK(!alone.traits("absent", code.target.capability));
    }
}

TEST_CASE("a size that packed code claims is held against a limit") {
    const Code code{.stored = Bytes{"x"}, .packing = Code::Packing::zstd, .unpacked_size = (1 << 30) + 1};
    CHECK_THROWS_WITH(Unpacked{code}, "its code for sm_00 claims 1073741825 bytes, over our limit of 1 GiB");
}

TEST_CASE("a core dump gives the kernel, its line, and the thread where there is one") {
    const auto stopped = read_core_dump(Bytes{testing::core_dump(testing::Warp::stopped_at_trap)}).fault.value();
    CHECK(stopped.exception == 0);
    CHECK(stopped.symbol == "fault_by_trap");
    CHECK(stopped.device.name == "Dumped GPU");
    CHECK(stopped.launch == Launch{{2, 1, 1}, {32, 1, 1}});
    CHECK(stopped.block_index == Dim3{1, 0, 0});
    CHECK(stopped.thread_index == Dim3{5, 0, 0});
    const auto source = read_file(stopped.place.value().file);
    CHECK(stopped.place->line == 1 + testing::occurrences(source.substr(0, source.find("@by_trap")), "\n"));

    const auto exited = read_core_dump(Bytes{testing::core_dump(testing::Warp::exited)}).fault.value();
    CHECK(exited.exception == 14);
    CHECK(exited.symbol == "fault_by_trap");
    CHECK(exited.place == stopped.place);
    CHECK(!exited.thread_index);

    const auto healthy = read_core_dump(Bytes{testing::core_dump(testing::Warp::healthy)});
    CHECK(!healthy.fault);
    REQUIRE(healthy.running.size() == 1);
    CHECK(healthy.running[0].symbol == stopped.symbol);
    CHECK(healthy.running[0].blocks == 1);
    CHECK(healthy.running[0].stands.at(0).place == stopped.place);
}

TEST_CASE("only a regular file is mapped") {
    CHECK_THROWS_WITH(MappedFile{"/"}, "not a regular file");
    CHECK_THROWS_WITH(MappedFile{"/there/is/none"}, "No such file or directory");
}

TEST_CASE("PTX that is too large or cut short is not taken for none") {
    const std::string whole = fill_ptx;
    CHECK(ImageCode{Bytes{whole}}.code("fill", {9, 0}, 100).lack == Reason::too_large);
    const auto cut = whole.substr(0, whole.find("mul.wide"));
    const auto code = ImageCode{Bytes{cut}}.code("fill", {9, 0});
    CHECK(!code.program);
    CHECK(code.lack == Reason::unreadable);
    CHECK_THROWS_WITH(kernels(cut), "damaged PTX: a block has no end");
}
