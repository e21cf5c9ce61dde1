#include "instrument/records.h"

#include <doctest/doctest.h>

#include <bit>
#include <numeric>
#include <ostream>

#include "instrument/findings.h"
#include "instrument/kernels.h"

using namespace launchcheck;
using ptx::CheckedKind;

namespace {

void write(ptx::Records& records, std::uint64_t serial, CheckedKind kind, std::int64_t offset) {
    ptx::AccessRecord record{serial, 0, offset, ptx::BufferNote::of(100, 0, true),
                             kind == CheckedKind::write ? ptx::write_bit : 0};
    const auto words = std::bit_cast<std::array<std::uint64_t, sizeof record / 8>>(record);
    record.sum = std::accumulate(words.begin(), words.end(), std::uint64_t{0});
    records[serial % ptx::record_slots][static_cast<int>(kind)] = record;
}

}  // namespace

TEST_CASE("a launch is given once, and not while its record is half written") {
    ptx::Records records{};
    ptx::RecordReader reader;
    CHECK(reader.read(records).empty());
    write(records, 33, CheckedKind::write, 100);
    write(records, 2, CheckedKind::write, 200);
    ++records[1][2].offset;
    CHECK(reader.read(records).size() == 1);
    --records[1][2].offset;
    CHECK(reader.read(records).at(0).record.serial == 33);
    CHECK(reader.read(records).empty());
}

TEST_CASE("a read of a tensor's padding counts as that only if its launch did nothing worse") {
    ptx::Records records{};
    for (const auto serial : {1, 2, 3}) write(records, serial, CheckedKind::read_in_padding, 100);
    write(records, 2, CheckedKind::other_read, 512);
    write(records, 3, CheckedKind::write, 104);
    const auto launches = ptx::RecordReader{}.read(records);
    REQUIRE(launches.size() == 3);
    CHECK((launches[0].is_in_padding && launches[0].record.offset == 100));
    CHECK((!launches[1].is_in_padding && launches[1].record.offset == 100));
    CHECK((!launches[2].is_in_padding && launches[2].record.offset == 104));
}

TEST_CASE("a bad access within its buffer is a misaligned one") {
    const auto code = testing::code_in(testing::module_with("st.global.u32 [%d1], 1;"));
    const auto plan = ptx::instrument(code, "k").plan;
    const auto witness_at = [&](std::int64_t offset) {
        return ptx::witness_of({{1, 0, offset, ptx::BufferNote::of(100, 0), plan.accesses.begin()->first + 1}}, plan,
                               code.program.value(), {});
    };
    CHECK(witness_at(95).kind == Witness::Kind::misaligned_access);
    CHECK(witness_at(97).kind == Witness::Kind::buffer_overrun);
    CHECK(witness_at(-4).kind == Witness::Kind::buffer_overrun);
    CHECK(witness_at(100).memory == "the allocation of argument 1");
}

TEST_CASE("an index that has wrapped around is named so, and a marker for padding is not") {
    const auto fix_for = [](std::int64_t index, std::int64_t elements) {
        Finding finding;
        explain_wrapped_index(finding, {.offset = 2 * index, .size = 2 * elements, .bytes = 2});
        return finding.fix ? finding.fix->text : "";
    };
    CHECK(fix_for(-1'500'000'000, 3'000'000'000).starts_with("Calculate the index in 64 bits"));
    CHECK(fix_for(-1'500'000'000, 1000).empty());
    CHECK(fix_for(-4096, 5'000'000'000).empty());
}
