#include "instrument/bounds.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <ostream>

#include "instrument/kernels.h"

using namespace launchcheck;
using namespace launchcheck::testing;

namespace {

// The body leaves an address in %d3.
ptx::Plan plan_of(const std::string& body) { return instrumented_with(body + " st.global.u32 [%d3], 1;").plan; }

bool lets_through(const ptx::Plan& plan, const ptx::Table& table, std::uint64_t address) {
    return plan.accesses.empty() || std::ranges::any_of(plan.checks.back().ranges, [&](std::uint32_t range) {
               const auto* words = &table.words[plan.place_of_range(range)];
               return address - words[0] < words[1];
           });
}

bool lets_through(const std::string& body, const std::vector<std::uint64_t>& arguments, std::uint64_t address) {
    const auto plan = plan_of(body);
    return lets_through(plan, ptx::table_for(plan, values_for(plan, arguments), find_buffer), address);
}

const std::string indexed = "mad.wide.s32 %d3, %r8, 4, %d0;";
constexpr auto first = first_buffer.base;
constexpr auto second = second_buffer.base;
constexpr auto far = far_buffer.base;

}  // namespace

TEST_CASE("an access must lie wholly in the buffer of its pointer, wherever in it that points") {
    for (const auto pointer : {first, first + 100}) {
        CHECK(lets_through(indexed, {pointer}, first));
        CHECK(lets_through(indexed, {pointer}, first + 508));
        CHECK(!lets_through(indexed, {pointer}, first + 509));
        CHECK(!lets_through(indexed, {pointer}, first - 1));
    }
    CHECK(!lets_through(indexed, {second}, first + 508));
}

TEST_CASE("a pointer that may be either of two is held against both, and a null one against nothing") {
    const std::string either = "setp.eq.u32 %p0, %r8, 0; selp.b64 %d3, %d0, %d1, %p0;";
    CHECK(lets_through(either, {first, far}, first));
    CHECK(lets_through(either, {first, far}, far));
    CHECK(!lets_through(either, {first, far}, second));
    CHECK(!lets_through(either, {first, 0}, second));
}

TEST_CASE("a pointer may stand at its buffer's end, or an element before its start") {
    CHECK(lets_through(indexed, {far + 4000}, far));
    CHECK(!lets_through(indexed, {far + 4000}, far + 4000));
    CHECK(lets_through(indexed, {second - 4}, second + 96));
    CHECK(lets_through("not.b32 %r2, %r1; mad.wide.s32 %d3, %r2, 4, %d0;", {second}, first));
    CHECK(lets_through("mul.wide.s32 %d4, %r1, 4; xor.b64 %d4, %d4, -4; add.s64 %d3, %d0, %d4;", {second}, first));
}

TEST_CASE("an offset may be the distance to another buffer") {
    for (const std::string body :
         {"mad.lo.s64 %d3, %d2, 4, %d0;", "mul.lo.s64 %d4, %d2, %d8; shl.b64 %d4, %d4, 2; add.s64 %d3, %d0, %d4;"}) {
        CHECK(lets_through(body, {first, 0, (far - first) / 4}, far));
        CHECK(!lets_through(body, {first, 0, 100}, far));
    }
    CHECK(lets_through("add.s64 %d3, %d0, %d2;", {far, 0, first - far}, first));
    CHECK(lets_through("sub.s64 %d4, %d1, %d0; shr.s64 %d4, %d4, 2; mad.lo.s64 %d3, %d4, 4, %d0;", {first, far}, far));
    CHECK(lets_through("sub.s64 %d4, %d8, %d0; shr.s64 %d4, %d4, 2; mad.lo.s64 %d3, %d4, 4, %d0;", {first}, far));
}

TEST_CASE("the bytes up to another pointer's alignment are no such distance") {
    CHECK(!lets_through("neg.s64 %d4, %d1; and.b64 %d5, %d4, 15; add.s64 %d3, %d0, %d5;", {first, far}, second));
}

TEST_CASE("a pointer from a thread's own memory is not checked, and the plan says so") {
    for (const std::string body : {"mov.b64 %d3, %d8;", "add.s64 %d3, %d0, %d8;", "mov.b64 %d3, {%r8, %r8};"}) {
        const auto plan = plan_of(body);
        CHECK(plan.accesses.empty());
        CHECK(plan.unchecked.value().cause == Reason::gpu_pointer_from_memory);
    }
    CHECK(!plan_of("mad.lo.s64 %d3, %d8, 4, %d0;").unchecked);
}

TEST_CASE("a choice between an argument and such a pointer looks up only the argument") {
    const auto plan = plan_of("setp.eq.u32 %p0, %r8, 0; selp.b64 %d3, %d0, %d8, %p0;");
    const auto& choice = plan.entries.steps.rbegin()->second;
    REQUIRE(choice.sources.size() == 2);
    CHECK((choice.sources[0] && !choice.sources[1]));
}

TEST_CASE("a pointer into no known buffer is not checked, and the table says so") {
    const auto plan = plan_of(indexed);
    const auto table = ptx::table_for(plan, values_for(plan, {1ULL << 45}), find_buffer);
    CHECK(table.has_unknown_buffer);
    CHECK(lets_through(plan, table, far));
    CHECK(!ptx::table_for(plan, values_for(plan, {0}), find_buffer).has_unknown_buffer);
}

TEST_CASE("a widened table lets through what either did") {
    const auto plan = plan_of(indexed);
    const auto with_size = [&](std::uint64_t size) {
        return ptx::table_for(plan, values_for(plan, {far}), [=](std::uint64_t) { return Extent{far, size}; });
    };
    auto table = with_size(100);
    ptx::widen(plan, table, with_size(200));
    CHECK(lets_through(plan, table, far + 196));
    CHECK(!lets_through(plan, table, far + 200));
}
