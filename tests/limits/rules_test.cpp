#include <doctest/doctest.h>

#include <ostream>

#include "devices/stored_device.h"
#include "limits/table.h"

using namespace launchcheck;

namespace {

const Device h100 = named_device("h100-sxm");

std::string rules_broken(const Launch& launch, const Kernel& kernel = {}, const Device& device = h100,
                         LiveAnswers live = {}) {
    std::string ids;
    for (const auto* rule : launch_rules) {
        if (rule->judge({launch, kernel, device, live}).is_broken) ids.append(ids.empty() ? "" : " ").append(rule->id);
    }
    return ids;
}

int code(const Launch& launch, const Kernel& kernel = {}) {
    return error_code(refusing_stage({launch, kernel, h100})).value_or(0);
}

}  // namespace

TEST_CASE("zero-dimension: in the grid, the block or the cluster") {
    CHECK(rules_broken({}) == "");
    CHECK(rules_broken({.grid = {0}}) == "zero-dimension");
    CHECK(rules_broken({.block = {1, 1, 0}}) == "zero-dimension");
    CHECK(rules_broken({.cluster = Dim3{2, 0}}) == "zero-dimension");
}

TEST_CASE("grid-dimension: y ends at 65535, and so does x before compute capability 3.0") {
    CHECK(rules_broken({.grid = {2147483647, 65535, 65535}}) == "");
    CHECK(rules_broken({.grid = {2147483648}}) == "grid-dimension");
    CHECK(rules_broken({.grid = {1, 65536}}) == "grid-dimension");
    CHECK(rules_broken({{65535, 256}, {256}}, {}, named_device("1.3")) == "");
    CHECK(rules_broken({{65536, 256}, {256}}, {}, named_device("1.3")) == "grid-dimension");
    CHECK(rules_broken({{4096, 4096}, {256}}, {}, named_device("1.3")) == "");
}

TEST_CASE("block-dimension: z ends at 64, and the product is named only if it would still be too large") {
    CHECK(rules_broken({.block = {1, 1, 64}}) == "");
    CHECK(rules_broken({.block = {1, 1, 65}}) == "block-dimension");
    CHECK(rules_broken({.block = {1, 1, 2000}}) == "block-dimension");
    CHECK(rules_broken({.block = {32, 1, 65}}) == "block-dimension block-threads");
}

TEST_CASE("block-threads: 32 x 32 fits and 33 x 32 does not") {
    CHECK(rules_broken({.block = {32, 32}}) == "");
    CHECK(rules_broken({.block = {33, 32}}) == "block-threads");
    CHECK(rules_broken({.block = {1025}}) == "block-threads");
    CHECK(rules_broken({.block = {65536, 65536}}) == "block-threads");
}

TEST_CASE("swapped-grid-block: it needs a grid of whole warps, and an exchanged launch that is legal") {
    CHECK(rules_broken({{128}, {2000}}) == "swapped-grid-block block-threads");
    CHECK(rules_broken({{1}, {2000}}) == "block-threads");
    CHECK(rules_broken({{7}, {2000}}) == "block-threads");
    CHECK(rules_broken({{2048}, {2000}}) == "block-threads");
    CHECK(rules_broken({{128}, {2000}}, {.launch_bounds = 64}) == "block-threads");
    CHECK(rules_broken({{128}, {1000}}) == "");
    CHECK(rules_broken({{512}, {1, 1024, 1024}}, {}, named_device("2.1")) ==
          "swapped-grid-block block-dimension block-threads");
}

TEST_CASE("swapped-grid-block: a block that is a little or twice too large is only that") {
    CHECK(rules_broken({{16, 16}, {33, 32}}) == "block-threads");
    CHECK(rules_broken({{256}, {1152}}) == "block-threads");
    CHECK(rules_broken({{256}, {1153}}) == "swapped-grid-block block-threads");
    CHECK(rules_broken({{16, 16}, {64, 32}}) == "block-threads");
    CHECK(rules_broken({{256}, {4096}}) == "swapped-grid-block block-threads");
}

TEST_CASE("swapped-grid-block: a square tile whose side is a power of two is only too large") {
    CHECK(rules_broken({{8, 8}, {64, 64}}) == "block-threads");
    CHECK(rules_broken({{4, 4, 4}, {16, 16, 16}}) == "block-threads");
    CHECK(rules_broken({{16, 16}, {63, 63}}) == "swapped-grid-block block-threads");
    CHECK(rules_broken({{16, 16}, {120, 68}}) == "swapped-grid-block block-threads");
}

TEST_CASE("launch-bounds: only the product counts") {
    CHECK(rules_broken({.block = {10, 10}}, {.launch_bounds = 100}) == "");
    CHECK(rules_broken({.block = {101}}, {.launch_bounds = 100}) == "launch-bounds");
}

TEST_CASE("required-block: that shape, or (1, 1, 1)") {
    const Kernel kernel{.required_block = Dim3{16, 8}};
    CHECK(rules_broken({.block = {16, 8}}, kernel) == "");
    CHECK(rules_broken({.block = {1}}, kernel) == "");
    CHECK(rules_broken({.block = {8, 16}}, kernel) == "required-block");
}

TEST_CASE("registers: 80 allow 768 threads, although 800 x 80 is under 65536") {
    CHECK(rules_broken({.block = {768}}, {.registers = 80}) == "");
    CHECK(rules_broken({.block = {769}}, {.registers = 80}) == "registers");
    CHECK(rules_broken({}, {.registers = 255}) == "");
    CHECK(rules_broken({}, {.registers = 256}) == "registers");
}

TEST_CASE("a limit that is broken only because another is, is left out") {
    CHECK(rules_broken({.block = {2000}}, {.registers = 80}) == "block-threads");
    CHECK(rules_broken({.block = {512}}, {.registers = 168, .launch_bounds = 384}) == "launch-bounds");
    CHECK(rules_broken({.shared = 60000, .cooperative = true}) == "shared-opt-in");
    CHECK(rules_broken({{1, 70000}, {2000}, 60000}) == "block-threads grid-dimension shared-opt-in");
}

TEST_CASE("shared-opt-in: 48 KiB less the static size, or what an opt-in set") {
    CHECK(rules_broken({.shared = 49052}, {.static_shared = 100}) == "");
    CHECK(rules_broken({.shared = 49053}, {.static_shared = 100}) == "shared-opt-in");
    CHECK(rules_broken({.shared = 98304}, {.max_dynamic_shared = 98304}) == "");
    CHECK(rules_broken({.shared = 2049}, {.max_dynamic_shared = 2048}) == "shared-opt-in");
}

TEST_CASE("shared-limit: beyond what any opt-in allows") {
    CHECK(rules_broken({.shared = 65536}, {}, named_device("sm_75")) == "shared-opt-in");
    CHECK(rules_broken({.shared = 65537}, {}, named_device("sm_75")) == "shared-limit");
    CHECK(rules_broken({}, {.static_shared = 49152}) == "");
    CHECK(rules_broken({}, {.static_shared = 49153}) == "shared-limit");
}

TEST_CASE("shared-truncated: the rest is judged on the low 32 bits") {
    CHECK(rules_broken({.shared = 4294967295}) == "shared-limit");
    CHECK(rules_broken({.shared = 4294967296}) == "shared-truncated");
    CHECK(code({.shared = 4294967296}) == 0);
    CHECK(rules_broken({.shared = 4294967296 + 60000}) == "shared-truncated shared-opt-in");
}

TEST_CASE("cooperative-grid: 132 SMs hold 2 blocks of 1024 each") {
    CHECK(rules_broken({{264}, {1024}, 0, {}, true}) == "");
    CHECK(rules_broken({{265}, {1024}, 0, {}, true}) == "cooperative-grid");
    CHECK(rules_broken({{133}, {1024}, 0, {}, true}, {}, h100, {.blocks_per_sm = 1}) == "cooperative-grid");
    CHECK(rules_broken({{1056}, {32}, 0, Dim3{2}, true}, {}, h100, {.max_active_clusters = 528}) == "");
    CHECK(rules_broken({{1058}, {32}, 0, Dim3{2}, true}, {}, h100, {.max_active_clusters = 528}) == "cooperative-grid");
    CHECK(rules_broken({{1058}, {32}, 0, {}, true, true}, {.required_cluster = Dim3{2}}, h100,
                       {.max_active_clusters = 528}) == "cooperative-grid");
    CHECK(rules_broken({.cooperative = true}, {}, named_device("sm_52")) == "cooperative-grid");
}

TEST_CASE("cluster-missing: not for a graph node") {
    CHECK(rules_broken({}, {.needs_cluster = true}) == "cluster-missing");
    CHECK(rules_broken({.cluster = Dim3{}}, {.needs_cluster = true}) == "");
    CHECK(rules_broken({.graph_node = true}, {.needs_cluster = true}) == "");
}

TEST_CASE("cluster-mismatch: on the axes that the kernel fixes") {
    CHECK(rules_broken({.grid = {4, 2}, .cluster = Dim3{2}}, {.required_cluster = Dim3{2}}) == "");
    CHECK(rules_broken({.grid = {4, 2}, .cluster = Dim3{4}}, {.required_cluster = Dim3{2}}) == "cluster-mismatch");
    CHECK(rules_broken({.grid = {4, 2}, .cluster = Dim3{4, 2}}, {.required_cluster = Dim3{4, 0, 0}}) == "");
    CHECK(rules_broken({.grid = {4, 2}}, {.required_cluster = Dim3{4, 0, 0}}) == "cluster-missing");
}

TEST_CASE("cluster-grid: the grid is made of whole clusters, unless it counts them") {
    CHECK(rules_broken({.grid = {6}}, {.required_cluster = Dim3{2}}) == "");
    CHECK(rules_broken({.grid = {3}}, {.required_cluster = Dim3{2}}) == "cluster-grid");
    const Kernel counts{.required_cluster = Dim3{2}, .grid_counts_clusters = true};
    CHECK(rules_broken({.grid = {1073741823}}, counts) == "");
    CHECK(rules_broken({.grid = {1073741824}}, counts) == "grid-dimension");
}

TEST_CASE("cluster-size: 8, or 16 when non-portable, or what the kernel or the GPU allows") {
    const auto of = [](std::uint32_t blocks) { return Launch{.grid = {blocks}, .cluster = Dim3{blocks}}; };
    CHECK(rules_broken(of(8)) == "");
    CHECK(rules_broken(of(9)) == "cluster-size");
    CHECK(rules_broken(of(16), {.non_portable_cluster = true}) == "");
    CHECK(rules_broken(of(17), {.non_portable_cluster = true}) == "cluster-size");
    CHECK(rules_broken(of(5), {.max_cluster_blocks = 4}) == "cluster-size");
    CHECK(rules_broken(of(8), {}, h100, {.max_cluster_blocks = 4}) == "cluster-size");
    CHECK(rules_broken(of(2), {}, named_device("sm_86")) == "cluster-size");
}

TEST_CASE("the driver's first failing check decides the code") {
    CHECK(code({.grid = {0}, .cluster = Dim3{0}}) == 912);
    CHECK(code({.block = {0}, .cluster = Dim3{0}}) == 1);
    CHECK(code({.block = {1024}}, {.registers = 80}) == 701);
    CHECK(code({.block = {1024}, .shared = 60000}, {.registers = 80}) == 1);
    CHECK(code({{17}, {1024}, 0, Dim3{17}}, {.registers = 80, .non_portable_cluster = true}) == 701);
}

TEST_CASE("a cooperative launch that fits no block fails as too large, unless its shared size wraps") {
    CHECK(code({.shared = 60000, .cooperative = true}) == 720);
    CHECK(code({.shared = 60000, .cooperative = true, .graph_node = true}) == 1);
    CHECK(code({.shared = 4294967295, .cooperative = true}) == 1);
    CHECK(code({.shared = 4294967295, .cooperative = true}, {.max_dynamic_shared = 65536}) == 720);
    CHECK(code({.shared = 4294960000, .cooperative = true}) == 720);
}
