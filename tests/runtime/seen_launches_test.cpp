#include <doctest/doctest.h>

#include <memory>
#include <ostream>

#include "runtime/sampler.h"

using namespace launchcheck;

namespace {

// Launches of one kernel that takes a pointer.
struct LaunchingThread {
    std::unique_ptr<SeenLaunches> seen = std::make_unique<SeenLaunches>();
    std::uint64_t count = 0;

    std::optional<SeenLaunches::Sighting> launch(std::uint32_t blocks, std::uint64_t offset) {
        const Launch shape{{blocks, 1, 1}, {32, 1, 1}};
        const std::uint64_t pointer = 0x7f0000000000 + offset;
        auto digest = shape_digest(nullptr, shape);
        digest.add(pointer);
        return seen->admit(digest, nullptr, shape, {.parameters = {{{0, 8}}}},
                           {reinterpret_cast<const char*>(&pointer), sizeof pointer}, ++count);
    }
};

}  // namespace

TEST_CASE("a launch gets one look, and another only if it was put off") {
    LaunchingThread thread;
    const auto look = thread.launch(1, 0);
    CHECK(!thread.launch(1, 0));
    look.value().put_off();
    CHECK(thread.launch(1, 0).value().launches == 2);
}

TEST_CASE("launches that are put off again and again get few looks, and leave their kernel's own to the others") {
    LaunchingThread thread;
    int looks = 0;
    for (std::uint32_t i = 0; i < 10000; ++i) {
        const auto look = thread.launch(1 + i % 200, 0);
        if (look) look->put_off();
        looks += look ? 1 : 0;
    }
    CHECK(looks >= 210);
    CHECK(looks < 220);
    for (std::uint32_t blocks = 1000; blocks < 1030; ++blocks) CHECK(thread.launch(blocks, 0));
}

TEST_CASE("the launches of a loop soon get no more looks, also in a table that is full of earlier ones") {
    LaunchingThread thread;
    for (std::uint64_t i = 0; i < 1000000; ++i) thread.launch(1, 16 * i);
    int looks = 0;
    for (int round = 0; round < 300; ++round) {
        looks = 0;
        for (std::uint32_t blocks = 2; blocks < 502; ++blocks) looks += thread.launch(blocks, 0) ? 1 : 0;
    }
    CHECK(looks == 0);
}

TEST_CASE("launches that never repeat get few looks, and do not hide a new shape") {
    LaunchingThread thread;
    int looks = 0;
    for (std::uint64_t i = 0; i < 61000; ++i) looks += thread.launch(1, 16 * i) ? 1 : 0;
    CHECK(looks > 1000);
    CHECK(looks < 1400);
    CHECK(thread.launch(2, 0));
}
