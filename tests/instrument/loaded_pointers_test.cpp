#include <doctest/doctest.h>

#include <algorithm>
#include <ostream>
#include <random>

#include "instrument/buffer_table.h"
#include "instrument/kernels.h"

using namespace launchcheck;
using namespace launchcheck::testing;

namespace {

// %d4 and %d5 are loaded from global memory. The body leaves an address in %d3.
ptx::Plan plan_after_load(const std::string& body) {
    return instrumented_with("ld.global.v2.u64 {%d4, %d5}, [%d0]; " + body + " st.global.u32 [%d3], 1;").plan;
}

auto lookups_in(const std::string& body) {
    return std::ranges::count_if(plan_after_load(body).entries.steps,
                                 [](const auto& each) { return each.second.looks_up; });
}

using Table = std::vector<ptx::BufferEntry>;

Table table_of(const std::vector<Extent>& live, const std::vector<Extent>& freed = {}, bool goes_back = false) {
    RangeMap<Extent> map;
    for (const auto each : live) map.insert(each);
    return ptx::buffer_table(map, freed, goes_back);
}

bool is_bad(const Table& table, std::uint64_t pointer, std::uint64_t address) {
    const auto& entry = *std::prev(std::ranges::upper_bound(table, pointer, {}, &ptx::BufferEntry::start));
    return address - entry.first_bad < entry.bad_count;
}

// For a kernel that Triton launches, and that moves the first argument through shared memory.
bool is_followed_through_shared(const std::string& between) {
    auto code = code_in(module_with(
        "st.shared.u64 [tile], %d0; " + between + " bar.sync 0; ld.shared.u64 %d3, [tile]; st.global.u32 [%d3], 1;",
        ".shared .align 8 .b8 tile[64];"));
    code.launched_from = Language::triton;
    return !ptx::instrument(code, "k").plan.ranges.empty();
}

}  // namespace

TEST_CASE("a pointer from global memory is looked up as it is loaded, and keeps its buffer through sums and choices") {
    for (const std::string body : {"mov.b64 %d3, %d4;", "mad.wide.s32 %d3, %r8, 4, %d4;", "add.s64 %d3, %d2, %d4;",
                                   "and.b64 %d3, %d4, -16;", "shl.b64 %d6, %d5, 2; add.s64 %d3, %d4, %d6;"}) {
        INFO(body);
        CHECK(lookups_in(body) == 1);
        CHECK(!plan_after_load(body).unchecked);
        CHECK(plan_after_load(body).may_store_anywhere);
    }
    CHECK(lookups_in("setp.eq.u32 %p0, %r8, 0; selp.b64 %d3, %d1, %d4, %p0;") == 2);
    CHECK(lookups_in("mad.lo.s64 %d3, %d4, 4, %d1;") == 0);
}

TEST_CASE("a sum or a difference of two values from memory has no buffer, and nor has any in a kernel that polls") {
    for (const std::string body : {"add.s64 %d3, %d4, %d5;", "sub.s64 %d6, %d5, %d1; add.s64 %d3, %d4, %d6;",
                                   "ld.volatile.global.u32 %r2, [%d1]; mov.b64 %d3, %d4;"}) {
        INFO(body);
        CHECK(lookups_in(body) == 0);
        CHECK(plan_after_load(body).unchecked.value().cause == Reason::gpu_pointer_from_memory);
    }
}

TEST_CASE("a selp that lacks its operands passes no pointer on") { CHECK(lookups_in("selp.b64 %d3, %d4;") == 0); }

TEST_CASE("Triton's pointers are followed through shared memory only from the stores just before") {
    CHECK(is_followed_through_shared(""));
    CHECK(!is_followed_through_shared("st.shared.u32 [tile+8], %r1;"));
    CHECK(!is_followed_through_shared("ld.shared.u32 %r2, [tile]; st.shared.u64 [tile+8], %d8;"));
}

TEST_CASE("a pointer to the start of a buffer reaches the buffer before only in a kernel that goes back") {
    const std::vector<Extent> buffers{first_buffer, second_buffer};
    CHECK(is_bad(table_of(buffers), second_buffer.base, first_buffer.end() - 1));
    CHECK(!is_bad(table_of(buffers, {}, true), second_buffer.base, first_buffer.end() - 1));
    CHECK(is_bad(table_of(buffers, {}, true), second_buffer.base + 1, first_buffer.end() - 1));
    CHECK(!is_bad(table_of(buffers), second_buffer.base - 16, second_buffer.base));
    CHECK(is_bad(table_of(buffers), second_buffer.base - 17, second_buffer.base));
}

TEST_CASE("a freed buffer is bad until any of it is allocated again") {
    CHECK(is_bad(table_of({}, {far_buffer}), far_buffer.base, far_buffer.base));
    CHECK(!is_bad(table_of({}, {far_buffer}), far_buffer.base, far_buffer.end()));
    CHECK(!is_bad(table_of({{far_buffer.base + 512, 8}}, {far_buffer}), far_buffer.base, far_buffer.base));
}

TEST_CASE("in random tables, a pointer reaches all of its buffer and nothing far from it") {
    std::mt19937 random{1};
    for (int round = 0; round < 200; ++round) {
        std::vector<Extent> live;
        std::vector<Extent> freed;
        for (std::uint64_t next = 1000; next < 3000; next += random() % 2 * (random() % 40))
            next = (random() % 3 == 0 ? freed : live).emplace_back(Extent{next, 1 + random() % 60}).end();
        const auto table = table_of(live, freed, round % 2 == 0);
        REQUIRE(std::ranges::is_sorted(table, {}, &ptx::BufferEntry::start));
        for (const auto buffer : live) {
            const auto pointer = buffer.base + random() % buffer.size;
            CHECK(!is_bad(table, pointer, buffer.base));
            CHECK(!is_bad(table, pointer, buffer.end() - 1));
            CHECK(is_bad(table, pointer, buffer.end() + 100));
            CHECK(is_bad(table, pointer, buffer.base - 100));
        }
        for (const auto buffer : freed) CHECK(is_bad(table, buffer.end() - 1, buffer.base));
        CHECK(!is_bad(table, 4000, 1000));
    }
}
