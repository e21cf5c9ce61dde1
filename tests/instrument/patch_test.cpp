#include <doctest/doctest.h>

#include <bit>
#include <map>
#include <memory>
#include <random>
#include <set>

#include "instrument/patch/directory.h"
#include "instrument/patch/judgement.h"
#include "instrument/patch/tensor_copy.h"
#include "support/host_gpu.h"

using namespace launchcheck;

namespace {

constexpr std::uint64_t pool = std::uint64_t{1} << 40;

// One launch whose arguments are these pointers, into a pool with these tensors.
class PatchedLaunch {
public:
    PatchedLaunch(const std::vector<Extent>& tensors, const std::vector<std::uint64_t>& pointers, bool is_own = false) {
        Arguments arguments;
        for (const auto pointer : pointers) {
            arguments.layout.push_back({to_dimension(arguments.bytes.size()), 8});
            arguments.bytes.append(reinterpret_cast<const char*>(&pointer), sizeof pointer);
        }
        const auto find = [&](std::uint64_t address) {
            const auto found = std::ranges::find_if(tensors, [&](Extent each) { return each.holds(address); });
            return found == tensors.end() ? std::nullopt : std::optional{*found};
        };
        bounds_ = patch::bounds_for({Launch{}, Kernel{}, Device{}}, arguments, !is_own, find, is_in_pool);
        table_.resize(patch::table_bytes(bounds_) / 8);
        patch::write_table(reinterpret_cast<char*>(table_.data()), bounds_, std::bit_cast<std::uint64_t>(&results_));
    }

    PatchedLaunch& access(std::uint64_t instruction, std::uint64_t address, std::uint32_t bytes, bool writes) {
        testing::check_access(table(), {address, static_cast<std::uint32_t>(16 * instruction),
                                        patch::Access::form_of(bytes, bytes, writes)});
        return *this;
    }

    PatchedLaunch& copy(std::uint64_t start, std::uint64_t bytes) {
        patch::AccessCheck<testing::HostGpu>{table(), {start, 0, patch::Access::form_of(1, 1, true)}}.as_copy_to(
            start + bytes - 1);
        return *this;
    }

    std::optional<std::int64_t> bad_offset(bool has_faulted = false,
                                           patch::Place elsewhere = patch::Place::unknown) const {
        const auto place_of = [&](std::uint64_t address) {
            return is_in_pool(address) ? patch::Place::allocation : elsewhere;
        };
        const auto access = patch::bad_access_in(results_, bounds_, has_faulted, place_of);
        return access ? std::optional{access->witness.offset} : std::nullopt;
    }

    std::vector<patch::EndAccess> ends() const { return patch::end_accesses_in(results_, bounds_); }
    patch::Results& results() { return results_; }

private:
    patch::Table& table() { return *reinterpret_cast<patch::Table*>(table_.data()); }
    static bool is_in_pool(std::uint64_t address) { return address - pool < 1 << 20; }

    patch::Bounds bounds_;
    patch::Results results_{};
    std::vector<std::uint64_t> table_;
};

const std::vector<Extent> two_tensors{{pool, 100, true}, {pool + 512, 512, true}};

}  // namespace

TEST_CASE("a library may read the rest of an aligned 16 bytes, but not write it, and the user may do neither") {
    const auto bad_offset = [](bool is_own, std::uint64_t offset, bool writes) {
        return PatchedLaunch{two_tensors, {pool}, is_own}
            .access(0, pool, 4, writes)
            .access(0, pool + offset, 4, writes)
            .bad_offset();
    };
    CHECK(!bad_offset(false, 108, false));
    CHECK(bad_offset(false, 112, false) == 112);
    CHECK(bad_offset(false, 100, true) == 100);
    CHECK(bad_offset(true, 100, false) == 100);
}

TEST_CASE("any tensor that an argument names passes, and so does one that it points to unseen") {
    const auto bad_offset = [](const std::vector<Extent>& tensors, const std::vector<std::uint64_t>& pointers) {
        return PatchedLaunch{tensors, pointers}.access(0, pool, 4, true).access(0, pool + 600, 4, true).bad_offset();
    };
    CHECK(bad_offset(two_tensors, {pool}) == 600);
    CHECK(!bad_offset(two_tensors, {pool, pool + 1000}));
    CHECK(!bad_offset({two_tensors.front()}, {pool, pool + 512}));
}

TEST_CASE("an instruction runs on from its tensor for 64 KiB") {
    const auto bad_offset = [](std::uint64_t offset) {
        return PatchedLaunch{two_tensors, {pool}}
            .access(0, pool, 4, true)
            .access(0, pool + offset, 4, true)
            .bad_offset();
    };
    CHECK(bad_offset(65632) == 65632);
    CHECK(!bad_offset(65636));
}

TEST_CASE("memory that we do not know passes, unless the launch faults and the driver does not know it either") {
    PatchedLaunch launch{two_tensors, {pool}};
    launch.access(0, pool, 4, false).access(0, 2 * pool, 4, false);
    CHECK(!launch.bad_offset());
    CHECK(!launch.bad_offset(true, patch::Place::known_to_driver_alone));
    CHECK(launch.bad_offset(true) == pool);
}

TEST_CASE("a record that a fault has cut short gives way to the one before it") {
    PatchedLaunch launch{two_tensors, {pool}};
    launch.access(0, pool, 4, true).access(0, pool + 200, 4, true).access(0, pool + 100, 4, true);
    CHECK(launch.bad_offset() == 100);
    launch.results().records[patch::near_write][1].key = 0;
    CHECK(launch.bad_offset() == 200);
}

TEST_CASE("an instruction takes no history from another that has its slot") {
    const auto bad_offset = [](std::uint64_t instruction) {
        return PatchedLaunch{two_tensors, {pool}}
            .access(0, pool, 4, true)
            .access(instruction, pool + 600, 4, true)
            .bad_offset();
    };
    CHECK(bad_offset(0) == 600);
    CHECK(!bad_offset(patch::instruction_slots));
}

TEST_CASE("a bulk copy must end in the tensor in which it began, even if an argument names the next") {
    const auto is_bad = [](std::uint64_t bytes) {
        return PatchedLaunch{{{pool, 512, true}, {pool + 512, 512, true}}, {pool, pool + 512}}
            .copy(pool + 256, bytes)
            .bad_offset()
            .has_value();
    };
    CHECK(!is_bad(256));
    CHECK(is_bad(272));
}

TEST_CASE("a tensor copy's box is clipped to its map") {
    constexpr std::uint32_t two_axes_of_floats = 1 << 4 | 7 << 7;
    // 200 rows of 64 floats, in boxes of 32 rows by 16.
    patch::TensorMap map{pool, two_axes_of_floats, {256 / 16}, 0, {63, 199}, {}, {15, 31}};
    using Offsets = std::optional<std::pair<std::uint64_t, std::uint64_t>>;
    const auto offsets = [&](std::int32_t column, std::int32_t row) {
        const auto bytes = patch::copied_bytes(map, {column, row}, 2);
        return bytes.first == 0 ? Offsets{} : Offsets{{bytes.first - pool, bytes.last - pool}};
    };
    CHECK(offsets(16, 32) == Offsets{{32 * 256 + 64, 63 * 256 + 127}});
    CHECK(offsets(56, 192) == Offsets{{192 * 256 + 224, 200 * 256 - 1}});
    CHECK(offsets(-8, -31) == Offsets{{0, 31}});
    CHECK(!offsets(0, 200));
    CHECK(!offsets(-16, 0));
    map.form |= 1;
    CHECK(!offsets(16, 32));
}

TEST_CASE("in any order, good accesses and pointers from memory are quiet, and one overrun among them is found") {
    std::mt19937 random{31};  // NOLINT(bugprone-random-generator-seed)
    for (int round = 0; round < 300; ++round) {
        std::vector<Extent> tensors;
        for (auto base = pool; tensors.size() < 2 + random() % 30; base = round_up(tensors.back().end() + 4, 512))
            tensors.push_back({base, 4 * (1 + random() % 500), true});
        // The last tensor is reached through memory, by an instruction of its own.
        std::vector<std::uint64_t> pointers;
        for (std::size_t i = 0; i + 1 < tensors.size(); ++i)
            pointers.push_back(tensors[i].base + random() % tensors[i].size);
        std::vector<std::pair<std::uint64_t, std::uint64_t>> accesses;
        for (std::size_t i = 0; i < 4 * tensors.size(); ++i) {
            const auto& tensor = tensors[i % tensors.size()];
            accesses.emplace_back(i % tensors.size(), tensor.base + random() % (tensor.size / 4) * 4);
        }
        const auto overrun = random() % pointers.size();
        const auto bad_offset = [&] {
            std::ranges::shuffle(accesses, random);
            PatchedLaunch launch{tensors, pointers};
            for (const auto& [instruction, address] : accesses) launch.access(instruction, address, 4, true);
            return launch.bad_offset();
        };
        CHECK(!bad_offset());
        accesses.emplace_back(overrun, tensors[overrun].end());
        CHECK(bad_offset() == tensors[overrun].size);
    }
}

TEST_CASE("the first access to each end of a buffer is seen, and none is made up") {
    std::mt19937 random{34};  // NOLINT(bugprone-random-generator-seed)
    const std::vector<Extent> tensors{{pool, 16, true}, {pool + 512, 4, true}, {pool + 1024, 32, true}};
    for (int round = 0; round < 1000; ++round) {
        PatchedLaunch launch{tensors, {pool, pool + 512, pool + 1024}};
        std::set<std::pair<std::uint64_t, bool>> made;
        std::map<std::uint64_t, bool> firsts;
        for (auto count = random() % 30; count > 0; --count) {
            // Instructions 256 apart have one slot. Half of them write.
            const auto instruction = random() % 3 + random() % 2 * patch::instruction_slots;
            const bool writes = instruction % 3 == 1;
            const auto tensor = tensors[random() % 3];
            const auto address = tensor.base + random() % (tensor.size / 4) * 4;
            launch.access(instruction, address, 4, writes);
            made.emplace(address, writes);
            if (address == tensor.base || address + 4 == tensor.end()) firsts.try_emplace(address, writes);
        }
        std::map<std::uint64_t, bool> seen_first;
        for (const auto& end : launch.ends()) {
            const bool writes = end.access_kind() == AccessKind::writes;
            CHECK(made.contains({end.bytes().base, writes}));
            if (end.record.key == patch::before_any_other) seen_first[end.bytes().base] = writes;
        }
        CHECK(seen_first == firsts);
    }
}

TEST_CASE("each node of a replay finds its own table, and two nodes with one entry find none") {
    const auto on_host = std::make_unique<patch::Directory::Entries>();
    const auto directory = std::make_unique<patch::Directory>(patch::Directory{on_host.get()});
    auto* const start = reinterpret_cast<char*>(directory.get());
    const auto offset_for = [&](std::uint32_t grid) {
        testing::HostGpu::grid_id = grid;
        auto* const table = patch::table_in<testing::HostGpu>(start + patch::Directory::tag);
        return table ? reinterpret_cast<char*>(table) - start : -1;
    };
    CHECK(patch::enter(*on_host, 4, 128));
    CHECK(patch::enter(*on_host, 5, 256));
    CHECK(patch::enter(*on_host, 6, 384));
    CHECK(!patch::enter(*on_host, 6 + patch::Directory::size, 512));
    CHECK((std::array{offset_for(4), offset_for(5), offset_for(6), offset_for(7)} == std::array{128L, 256L, -1L, -1L}));
}
