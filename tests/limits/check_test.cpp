#include "limits/check.h"

#include <doctest/doctest.h>

#include "devices/built_in.h"
#include "devices/stored_device.h"
#include "limits/supported_devices.h"
#include "limits/table.h"
#include "support/row_checks.h"

using namespace launchcheck;
using namespace launchcheck::testing;

namespace {

const Device hopper = named_device("h100-sxm");

Finding first_finding(const Launch& launch, const Kernel& kernel = {}, const Device& device = hopper) {
    return judge({launch, kernel, device}).findings.at(0);
}

std::string fixed(const Launch& launch, const Kernel& kernel = {}, const Device& device = hopper) {
    const auto fix = first_finding(launch, kernel, device).fix.value();
    return fix.launch ? to_text(*fix.launch) : "none";
}

}  // namespace

TEST_CASE("the rules give the H100's recorded verdicts") {
    const auto rows = recorded_rows();
    check_rules_against(rows, kernels_in(recorded_images), hopper);
}

TEST_CASE("a smaller block comes with a grid that covers the same threads") {
    CHECK(fixed({.block = {33, 32}}) == "grid (2, 1, 1), block (32, 32, 1)");
    CHECK(fixed({.block = {512, 512}}) == "grid (16, 16, 1), block (32, 32, 1)");
    CHECK(fixed({{10}, {800}}, {.registers = 80}) == "grid (11, 1, 1), block (768, 1, 1)");
    CHECK(fixed({.block = {2000}}, {.launch_bounds = 100}) == "grid (21, 1, 1), block (96, 1, 1)");
    CHECK(fixed({{4}, {64}}, {.required_block = Dim3{128}}) == "grid (2, 1, 1), block (128, 1, 1)");
}

TEST_CASE("a long grid moves to another axis, or is split") {
    CHECK(fixed({.grid = {1, 65536}}) == "grid (65536, 1, 1), block (1, 1, 1)");
    CHECK(fixed({{65536, 256}, {256}}, {}, named_device("1.3")) == "grid (32768, 512, 1), block (256, 1, 1)");
    CHECK(contains(first_finding({.grid = {65536, 65535}}, {}, named_device("1.3")).fix->text,
                   "It takes 2 such launches"));
}

TEST_CASE("a fix mends everything that is broken, and names the opt-ins that it needs") {
    const auto fix = first_finding({{100, 70000}, {800}, 60000, Dim3{16}}, {.registers = 80}).fix.value();
    CHECK(to_text(*fix.launch) == "grid (70000, 105, 1), block (768, 1, 1), cluster (16, 1, 1), 60000 bytes shared");
    CHECK(fix.max_dynamic_shared == 60000);
    CHECK(fix.non_portable_cluster);
}

TEST_CASE("a fix is in the words of the launch's language") {
    const auto fix_in = [](Language language, const Launch& launch) {
        const Writing writing{language};
        return judge({launch, {}, hopper, {}, nullptr, {}, &writing}).findings.at(0).fix->text;
    };
    CHECK(fix_in(Language::cuda, {.shared = 60000}) ==
          "First call cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000).");
    CHECK(fix_in(Language::cupy, {.shared = 60000}) == "First set kernel.max_dynamic_shared_size_bytes = 60000.");
    CHECK(contains(fix_in(Language::triton, {.grid = {1, 65536}}), "of tl.program_id(0) and tl.program_id(1), and"));
    CHECK(contains(fix_in(Language::numba, {{256}, {4096}}), "The grid comes first: kernel[grid, block]."));
    CHECK(contains(fix_in(Language::numba, {.grid = {0}}), "(n + block - 1) // block"));
}

TEST_CASE("a cooperative fix has no more clusters than an H100 was seen to run at once") {
    const auto kernels = kernels_in(recorded_images);
    int compared = 0;
    for (auto row : recorded_rows()) {
        if (!row.launch.cluster || row.max_active_clusters.value_or(0) == 0 || row.launch.cluster->volume() < 2)
            continue;
        const auto cluster = *row.launch.cluster;
        row.launch.cooperative = true;
        row.launch.grid = {cluster.x * 5000, cluster.y, cluster.z};
        const auto fix = first_finding(row.launch, kernel_for(row, kernels)).fix.value();
        if (!fix.launch || fix.launch->block != row.launch.block || fix.launch->cluster != cluster ||
            fix.launch->shared != row.launch.shared)
            continue;
        INFO(print_rows({row}));
        CHECK(fix.launch->grid.volume() / cluster.volume() <= *row.max_active_clusters);
        ++compared;
    }
    CHECK(compared > 50);
    CHECK(fixed({{128}, {256}, 229376, Dim3{16}, true}) ==
          "grid (64, 1, 1), block (256, 1, 1), cluster (16, 1, 1), 229376 bytes shared, cooperative");
}

TEST_CASE("the curve of occupancy has a value for each size of block that the kernel can have") {
    const auto curve = [](const Kernel& kernel) {
        return predict({{}, kernel, hopper}).usage->occupancy.warps_by_block_size;
    };
    const auto plain = curve({.registers = 80});
    CHECK(plain.size() == 32);
    CHECK(std::vector{plain[0], plain[4], plain[23], plain[24]} == std::vector<std::uint32_t>{24, 20, 24, 0});
    CHECK(std::ranges::count(curve({.launch_bounds = 100}), 0) == 28);
    CHECK(std::ranges::count(curve({.required_block = Dim3{128}}), 0) == 31);
}

TEST_CASE("where only a rebuild helps, the fix offers no launch") {
    CHECK(fixed({.grid = {32}}, {.required_cluster = Dim3{32}}) == "none");
    CHECK(fixed({}, {.registers = 300}) == "none");
}

TEST_CASE("the arithmetic of registers is shown") {
    CHECK(first_finding({.block = {800}}, {.registers = 80}).notes.at(0) ==
          "Registers are handed out in rounded units: 800 threads are 25 warps, which count as 28, at 2560 registers "
          "each. "
          "That needs 71680, and a block can have 65536.");
}

TEST_CASE("a rule that lacked a fact is a blind spot") {
    const Kernel known{.registers = 32, .static_shared = 0, .image_read = true};
    const Launch cooperative{.cooperative = true};
    CHECK(judge({cooperative, known, hopper}).blind_spots.empty());
    CHECK(judge({cooperative, known, named_device("sm_90")}).blind_spots ==
          Words{"cooperative-grid could not be checked in full without the number of multiprocessors"});
    CHECK(judge({{}, {}, hopper}).blind_spots.size() == 2);
}

TEST_CASE("on every architecture, a refusal has a finding, and each launch that a fix offers is clean") {
    const auto kernels = kernels_in(own_images);
    std::size_t findings = 0;
    std::size_t offered = 0;
    unsigned seed = 0;
    for (const auto capability : built_in_capabilities()) {
        auto device = built_in_device(capability).value();
        device.multiprocessors = 20;
        for (auto row : random_rows(kernels, 1000, ++seed)) {
            INFO(to_text(device), " ", print_rows({row}));
            row.opt_in.reset();
            const auto kernel = kernel_for(row, kernels);
            const auto judgement = judge({row.launch, kernel, device});
            REQUIRE(judgement.findings.empty() == !judgement.refusal);
            for (const auto& finding : judgement.findings) {
                const auto& fix = finding.fix.value();
                findings += capability.major == 9 ? 1 : 0;
                if (!fix.launch) continue;
                offered += capability.major == 9 ? 1 : 0;
                auto mended = kernel;
                mended.max_dynamic_shared = fix.max_dynamic_shared;
                mended.non_portable_cluster |= fix.non_portable_cluster;
                REQUIRE(!breaks_a_rule({*fix.launch, mended, device}));
            }
        }
    }
    // On the architecture that the kernels were built for, there is always a launch that works.
    CHECK(offered == findings);
}

TEST_CASE("on every architecture, an envelope holds only good launches, and most of them") {
    auto kernels = kernels_in(own_images);
    kernels["typed"] = {.static_shared = 20000};
    kernels["impossible"] = {.registers = 200, .required_block = Dim3{1, 1, 128}};
    unsigned seed = 100;
    int held = 0;
    int good = 0;
    for (const auto capability : built_in_capabilities()) {
        auto device = built_in_device(capability).value();
        device.multiprocessors = 132;
        for (const auto& row : random_rows(kernels, 5000, ++seed)) {
            INFO(to_text(device), " ", print_rows({row}));
            const auto kernel = kernel_for(row, kernels);
            const LaunchFacts facts{row.launch, kernel, device};
            const bool is_held = envelope_of(kernel, device).holds(row.launch);
            REQUIRE(!(is_held && breaks_a_rule(facts)));
            held += is_held ? 1 : 0;
            good += breaks_a_rule(facts) ? 0 : 1;
        }
    }
    CHECK(held > good * 0.95);
}

TEST_CASE("a kernel goes by its symbol, its signature or its name") {
    const auto bytes = read_file(image("limits.cubin"));
    const auto symbol_of = [&](const char* name) { return named_kernel(Bytes{bytes}, name, {9, 0}).symbol; };
    for (const auto* name :
         {"_ZN5named5scaleIfEEvPT_5Large", "void named::scale<float>(float*, Large)", "named::scale<float>"}) {
        CHECK(symbol_of(name) == "_ZN5named5scaleIfEEvPT_5Large");
    }
    CHECK_THROWS_WITH(symbol_of("scale"),
                      "2 kernels fit; choose one with --kernel: void named::scale<float>(float*, Large) and "
                      "void named::scale<int>(int*, Large)");
    CHECK_THROWS_AS(symbol_of("scal"), InputError);
    CHECK_THROWS_WITH(named_kernel(Bytes{bytes}, "plain", {8, 6}),
                      "it holds no kernel that runs on sm_86, only code for sm_90");
}
