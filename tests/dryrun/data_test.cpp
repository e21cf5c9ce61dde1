// Seeded random kernels that load, store and use atomics in global memory, held against runs of their threads in random
// orders. Each thread ends with a store at an index that it has worked out.

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ostream>
#include <random>
#include <string>
#include <vector>

#include "devices/stored_device.h"
#include "dryrun/saved_launch.h"
#include "dryrun/snapshot.h"
#include "model/text.h"

using namespace launchcheck;

namespace {

constexpr unsigned grid_size = 3;
constexpr unsigned block_size = 2;
constexpr unsigned cells = 16;  // Words. They hold numbers below `cells` too, in their lowest byte.
constexpr unsigned slots = 15;  // So the final store overruns if a thread's value is 15.
using Cells = std::array<std::uint32_t, cells>;

// A thread has one value, `v`, which starts as its number in the grid.
struct Step {
    enum class Kind : std::uint8_t { load, load_byte, store, store_byte, add_atomically, add, barrier, count };
    enum class Place : std::uint8_t { own, by_value, fixed, neighbours, count };

    Kind kind{};
    Place place{};
    unsigned number = 0;
    bool only_if_odd = false;
};

struct DataKernel {
    std::vector<Step> steps;
    Cells start{};
};

DataKernel data_kernel_for(unsigned seed) {
    std::mt19937 random{seed};
    const auto below = [&](auto limit) { return static_cast<unsigned>(random() % static_cast<unsigned>(limit)); };
    DataKernel kernel;
    for (auto& cell : kernel.start) cell = below(cells);
    for (auto count = 1 + below(6); count > 0; --count) {
        const Step step{static_cast<Step::Kind>(below(Step::Kind::count)),
                        below(2) == 0 ? Step::Place::own : static_cast<Step::Place>(below(Step::Place::count)),
                        below(cells), below(4) == 0};
        kernel.steps.push_back(step);
    }
    kernel.steps.push_back({Step::Kind::load, static_cast<Step::Place>(below(Step::Place::count)), below(cells)});
    return kernel;
}

std::string ptx_of(const DataKernel& kernel) {
    std::string ptx = R"(.version 8.0
        .target sm_90
        .address_size 64
        .entry k(.param .u64 cells, .param .u64 out) { .reg .b32 %t, %v, %i, %u; .reg .b64 %c, %o, %a; .reg .pred %p;
        ld.param.u64 %c, [cells]; ld.param.u64 %o, [out]; mov.u32 %t, %tid.x; mov.u32 %u, %ctaid.x;
        mad.lo.u32 %t, %u, 2, %t; mov.u32 %v, %t;)";
    for (const auto& [kind, place, number, only_if_odd] : kernel.steps) {
        const std::array<std::string, 4> places{"mov.u32 %i, %t;", "mov.u32 %i, %v;", format("mov.u32 %i, {};", number),
                                                "xor.b32 %i, %t, 1;"};
        const std::array<std::string, 7> actions{"ld.global.u32 %v, [%a];",
                                                 "ld.global.u8 %v, [%a];",
                                                 "st.global.u32 [%a], %v;",
                                                 "st.global.u8 [%a], %v;",
                                                 "atom.global.add.u32 %v, [%a], 1;",
                                                 format("add.u32 %v, %v, {};", number),
                                                 "bar.sync 0;"};
        ptx += format("{} mad.wide.u32 %a, %i, 4, %c; and.b32 %u, %v, 1; setp.ne.u32 %p, %u, 0; {} {}\n",
                      places.at(static_cast<unsigned>(place)), only_if_odd && kind != Step::Kind::barrier ? "@%p" : "",
                      actions.at(static_cast<unsigned>(kind)));
        ptx += "and.b32 %v, %v, 15;";
    }
    return ptx + "mad.wide.u32 %a, %v, 4, %o; red.global.add.u32 [%a], 1; ret; }";
}

void take_step(const Step& step, unsigned thread, std::uint32_t& value, Cells& memory) {
    const std::array places{thread, value, step.number, thread ^ 1};
    auto& cell = memory.at(places.at(static_cast<unsigned>(step.place)));
    if (step.only_if_odd && value % 2 == 0) return;
    using enum Step::Kind;
    if (step.kind == load || step.kind == load_byte) value = cell;
    if (step.kind == store) cell = value;
    if (step.kind == store_byte) cell = (cell & ~0xffU) | value;
    if (step.kind == add_atomically) value = cell++;
    if (step.kind == add) value += step.number;
    value %= cells;
}

// Each thread's last value, in one order that the barriers allow.
std::array<std::uint32_t, grid_size * block_size> run_in_some_order(const DataKernel& kernel, std::mt19937& random) {
    auto memory = kernel.start;
    std::array<std::uint32_t, grid_size * block_size> values{0, 1, 2, 3, 4, 5};
    std::array<std::size_t, grid_size * block_size> done{};
    const auto end = kernel.steps.size();
    while (std::ranges::min(done) < end) {
        const auto thread = static_cast<unsigned>(random() % values.size());
        for (auto count = 1 + random() % 4; count > 0 && done.at(thread) < end; --count) {
            const auto& step = kernel.steps[done.at(thread)];
            if (step.kind == Step::Kind::barrier && done.at(thread ^ 1) < done.at(thread)) break;
            take_step(step, thread, values.at(thread), memory);
            ++done.at(thread);
        }
    }
    return values;
}

Snapshot snapshot_of(const DataKernel& kernel) {
    const std::array<std::uint64_t, 2> pointers{1ULL << 40, 1ULL << 41};
    const auto ptx = ptx_of(kernel);
    const auto writes = [](const Step& each) {
        using enum Step::Kind;
        return each.kind == store || each.kind == store_byte || each.kind == add_atomically;
    };
    return {.code = std::make_shared<KernelCode>(ImageCode{Bytes{ptx}}.code("k", {9, 0})),
            .launch = {{grid_size}, {block_size}},
            .kernel = {.symbol = "k"},
            .device = named_device("sm_90"),
            .arguments = {reinterpret_cast<const char*>(pointers.data()), sizeof pointers},
            .buffers = {{pointers[0], sizeof(Cells)}, {pointers[1], sizeof(std::uint32_t) * slots}},
            .data = {{.address = pointers[0],
                      .bytes = {reinterpret_cast<const char*>(kernel.start.data()), sizeof(Cells)},
                      .may_be_written = std::ranges::any_of(kernel.steps, writes)}}};
}

}  // namespace

TEST_CASE("an overrun through data happens in every order of the threads, and in none if the kernel is followed") {
    const char* wanted = std::getenv("LAUNCHCHECK_DATA_KERNELS");
    const auto count = wanted ? std::stoul(wanted) : 2000;
    unsigned overruns = 0;
    unsigned followed = 0;
    for (unsigned seed = 0; seed < count; ++seed) {
        const auto kernel = data_kernel_for(seed);
        INFO("seed ", seed, "\n", ptx_of(kernel));
        const auto outcome = dry_run(snapshot_of(kernel));
        const auto overrun = std::ranges::find(outcome.findings, "buffer-overrun", &Finding::rule);
        const bool has_overrun = overrun != outcome.findings.end();
        const bool is_followed = !has_overrun && !outcome.gap;
        overruns += has_overrun ? 1 : 0;
        followed += is_followed ? 1 : 0;
        std::mt19937 random{seed};
        for (int order = 0; order < 40; ++order) {
            const auto values = run_in_some_order(kernel, random);
            if (has_overrun)
                REQUIRE(values.at(overrun->witness->block->x * block_size + overrun->witness->thread->x) == slots);
            if (is_followed) REQUIRE(std::ranges::count(values, slots) == 0);
        }
    }
    MESSAGE(overruns, " overruns and ", followed, " followed, of ", count);
    CHECK(overruns > count / 20);
    CHECK(followed > count / 5);
}

TEST_CASE("a saved launch is the same launch") {
    for (unsigned seed = 0; seed < 100; ++seed) {
        const auto snapshot = snapshot_of(data_kernel_for(seed));
        const auto file = to_saved_launch(snapshot);
        const auto opened = from_saved_launch(file);
        CHECK(to_saved_launch(opened) == file);
        CHECK(dry_run(opened).steps == dry_run(snapshot).steps);
    }
}
