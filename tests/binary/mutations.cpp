// This test is built with the address and undefined-behaviour sanitizers, which are what catch a bad read.

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "binary/core_dump.h"
#include "binary/cubin.h"
#include "binary/image.h"
#include "ptx/module.h"
#include "support/command.h"
#include "support/dumps.h"

using namespace launchcheck;
using namespace launchcheck::testing;

namespace {

void read_all(Bytes bytes) {
    if (is_core_dump(bytes)) {
        read_core_dump(bytes);
        return;
    }
    for (const auto& module : modules_of(bytes)) {
        for (const auto& code : module) {
            kernels_of(code);
            const Unpacked unpacked{code};
            if (!code.target.is_ptx()) {
                cubin_traits(Elf{unpacked.bytes()});
                continue;
            }
            const auto outline = ptx::outline_of(unpacked.bytes().view());
            for (const auto symbol : outline.kernels) ptx::traits_of(outline, symbol);
        }
    }
}

// Headers and tables lie at a file's two ends, and sizes go wrong at their extremes.
void mutate(std::vector<char>& bytes, std::mt19937& random) {
    constexpr std::array<std::uint64_t, 6> extremes{0, 1, 0x7fffffff, 0xffffffff, 1ULL << 63, ~0ULL};
    const auto near_an_end = random() % std::min<std::size_t>(bytes.size(), 1 << (6 + random() % 8));
    const auto at = std::array{random() % bytes.size(), near_an_end, bytes.size() - 1 - near_an_end}.at(random() % 3);
    if (random() % 2 == 0) {
        bytes[at] = static_cast<char>(random());
    } else if (const auto size = std::size_t{2} << random() % 3; at / size * size + size <= bytes.size()) {
        std::memcpy(&bytes[at / size * size], &extremes.at(random() % extremes.size()), size);
    }
}

void check_mutations_of(const std::string& whole) {
    constexpr int tries = 3000;
    std::mt19937 random{1};
    read_all(Bytes{whole});
    int refused = 0;
    for (int i = 0; i < tries; ++i) {
        std::vector<char> bytes(
            whole.begin(), i % 8 == 0 ? whole.begin() + 1 + static_cast<int>(random() % whole.size()) : whole.end());
        for (auto hits = 1 + random() % 6; hits > 0; --hits) mutate(bytes, random);
        try {
            read_all(Bytes{{bytes.data(), bytes.size()}});
        } catch (const InputError&) {
            ++refused;
        }
    }
    CHECK(refused > tries / 20);
    // A compressed fatbin is refused in about 19 of 20 tries.
    CHECK(refused < tries - tries / 50);
}

}  // namespace

TEST_CASE("a damaged image is read or refused, and nothing worse") {
    for (const auto* name :
         {"declared.cubin", "limits.fatbin", "faults.fatbin", "libobjects.a", "declared_lz4.fatbin"}) {
        INFO(name);
        if (contains(name, "lz4") && !std::filesystem::exists(image(name)))
            continue;  // Only nvcc 12.8 can be asked for it.
        check_mutations_of(read_file(image(name)));
    }
    check_mutations_of(read_file(TEST_SOURCES "/programs/declared.ptx"));
}

TEST_CASE("so is a damaged core dump") {
    check_mutations_of(core_dump(Warp::stopped_at_trap));
    check_mutations_of(core_dump(Warp::exited));
}
