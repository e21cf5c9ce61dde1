#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <ostream>
#include <random>
#include <string>
#include <vector>

#include "runtime/pending_launches.h"
#include "runtime/streams/graphs.h"

using namespace launchcheck;

namespace {

const std::array<char, 8> handles{};
const void* const context = &handles[0];
const StreamKey first{nullptr, &handles[1]};
const StreamKey second{nullptr, &handles[2]};

std::vector<Moment> unfinished(const LaunchLog& log, const Streams& streams) {
    std::vector<Moment> moments;
    for (const auto& launch : pending_launches({log.contents()}, streams).unfinished) moments.push_back(launch.moment);
    return moments;
}

}  // namespace

TEST_CASE("a wait finishes the launches before it, on its stream or in its context") {
    Streams streams;
    LaunchLog log;
    for (const auto stream : {first, second}) streams.created(stream.stream, context, 0);
    for (Moment moment = 1; moment <= 4; ++moment)
        log.append(nullptr, nullptr, moment % 2 == 1 ? first : second, moment, {}, 0);
    streams.finished(first, 3);
    CHECK(unfinished(log, streams) == std::vector<Moment>{2, 3, 4});
    streams.event_recorded(&handles[3], second, 3);
    streams.event_finished(&handles[3], 9);
    CHECK(unfinished(log, streams) == std::vector<Moment>{3, 4});

    SUBCASE("a new stream with the same handle does not speak for the old one") {
        streams.destroyed(first.stream, nullptr);
        CHECK(streams.gone(first.stream));
        streams.created(first.stream, context, 5);
        CHECK(!streams.gone(first.stream));
        streams.finished(first, 6);
        CHECK(unfinished(log, streams) == std::vector<Moment>{3, 4});
    }
    SUBCASE("a context's streams end with it") {
        streams.context_ended(context, 5, nullptr);
        CHECK(unfinished(log, streams).empty());
        CHECK(streams.gone(second.stream)->with_its_context);
    }
}

TEST_CASE("markers leave the launches that share the number in their slot") {
    const std::uint32_t slot = 1;
    LaunchLog log;
    Moment moment = 0;
    for (const std::uint32_t number : {0, 1, 1, 2}) {
        log.mark({{&slot, number}});
        log.append(nullptr, nullptr, first, moment++, {}, 0);
    }
    CHECK(unfinished(log, {}) == std::vector<Moment>{1, 2});
}

TEST_CASE("a log keeps the latest launches, each with its own arguments or none") {
    std::mt19937 random{1};
    LaunchLog log;
    std::vector<std::string> given;
    for (std::uint32_t i = 0; i < 3 * LaunchLog::capacity; ++i) {
        const auto& arguments = given.emplace_back(100 + random() % 157, static_cast<char>(i));
        std::ranges::copy(arguments, log.room().begin());
        log.append(nullptr, nullptr, first, i, {{i, 2, 3}, {1024, 1024, 64}, i}, to_dimension(arguments.size()));
    }
    const auto contents = log.contents();
    CHECK(!contents.is_complete);
    CHECK(pending_launches({contents}, {}).some_were_dropped);
    CHECK(contents.launches.size() > 8000);
    for (const auto& each : contents.launches) {
        const auto i = to_dimension(each.moment);
        REQUIRE(each.launch == Launch{{i, 2, 3}, {1024, 1024, 64}, i});
        if (!each.arguments.empty() || i + 4000 > given.size()) REQUIRE(each.arguments == given[i]);
    }
}

TEST_CASE("an address is judged by the allocations of its time") {
    MemoryMap memory;
    memory.allocated({.base = 1000, .size = 100, .born = 1});
    memory.freed(1000, 1, 2, {3});
    memory.allocated({.base = 1040, .size = 20, .born = 5});
    CHECK(!memory.at(1050, 0));
    CHECK(!memory.at(1050, 2)->freeing);
    CHECK(memory.at(1050, 4)->freeing);
    CHECK(memory.at(1050, 5)->allocation.base == 1040);
    CHECK(memory.at(1099, 5)->freeing);
    CHECK(!memory.at(1100, 5));

    // Another thread was handed the address before the free that began at 4 was told of.
    memory.freed(1040, 1, 4, {6});
    CHECK(memory.live_at(1040));
}

TEST_CASE("a tensor is the bounds of what points into it, and ends with its allocation") {
    MemoryMap memory;
    memory.allocated({.base = 1000, .size = 100, .born = 1});
    const auto bare = memory.digest();
    CHECK(!memory.holds_tensors({1000, 100}));
    memory.tensor_allocated({1010, 10});
    CHECK(memory.digest() != bare);
    CHECK(memory.bounds_of(1019)->size == 10);
    CHECK(!memory.bounds_of(1020));
    memory.tensor_freed(1010);
    CHECK(memory.digest() == bare);
    CHECK(!memory.tensor_at(1010));
    CHECK(memory.holds_tensors({1000, 100}));
    memory.tensor_allocated({1030, 10});
    memory.freed(1000, 1, 5, {6});
    CHECK(!memory.tensor_at(1030));
    CHECK(!memory.holds_tensors({1000, 100}));
}

TEST_CASE("live tensors stay known among many freed ones") {
    constexpr std::uint64_t count = 70000;
    MemoryMap memory;
    memory.allocated({.base = 512, .size = 512 * count});
    for (std::uint64_t i = 1; i <= count; ++i) {
        memory.tensor_allocated({512 * i, 100});
        if (i > 20 && (i - 20) % 1000 != 0) memory.tensor_freed(512 * (i - 20));
    }
    for (std::uint64_t i = 500; i <= count; i += 500)
        CHECK(memory.tensor_at(512 * i + 99).has_value() == (i % 1000 == 0));
}

TEST_CASE("the map of memory answers for each byte and moment as a list of its owners would") {
    constexpr std::uint64_t slot = 8;
    constexpr std::uint64_t bytes = 8 * slot;
    std::mt19937 random{2};
    MemoryMap memory;
    std::array<std::optional<Allocation>, bytes> outer;
    std::array<std::uint64_t, bytes> inner{};  // The start of each byte's tensor, plus one.
    std::array<std::optional<MemoryMap::Past>, bytes> latest;
    std::vector<decltype(latest)> history{latest};
    for (Moment now = 1; now < 1500; ++now) {
        const auto at = random() % bytes;
        const auto slot_start = at / slot * slot;
        if (!outer.at(slot_start)) {
            const Allocation range{.base = slot_start, .size = 1 + random() % slot, .born = now};
            memory.allocated(range);
            for (auto i = range.base; i < range.base + range.size; ++i) latest.at(i) = {*(outer.at(i) = range)};
        } else if (const auto whole = outer.at(at); !whole || random() % 5 == 0) {
            memory.freed(slot_start, 1, now, {now});
            for (auto i = slot_start; i < slot_start + slot && outer.at(i); ++i) {
                latest.at(i)->freeing = {now};
                outer.at(i).reset();
                inner.at(i) = 0;
            }
        } else if (const auto start = inner.at(at); start != 0) {
            memory.tensor_freed(start - 1);
            std::ranges::replace(inner, start, 0);
        } else {
            const auto size = whole->holds(at + 1) && inner.at(at + 1) == 0 ? 2U : 1U;
            memory.tensor_allocated({at, size});
            std::fill_n(&inner.at(at), size, at + 1);
        }
        const auto asked = random() % bytes;
        const auto tensor = memory.tensor_at(asked);
        REQUIRE((tensor ? tensor->base + 1 : 0) == inner.at(asked));
        history.push_back(latest);
    }
    for (int i = 0; i < 5000; ++i) {
        const auto [at, moment] = std::pair{random() % bytes, random() % history.size()};
        const auto found = memory.at(at, moment);
        const auto& expected = history[moment].at(at);
        REQUIRE(found.has_value() == expected.has_value());
        if (found)
            REQUIRE((found->allocation.born == expected->allocation.born &&
                     found->freeing.has_value() == expected->freeing.has_value()));
    }
}

TEST_CASE("in a graph, only a word that is likely to be a pointer dangles") {
    const auto dangles = [](std::uint32_t parameter_size, std::uint64_t value) {
        MemoryMap memory;
        Executables executables{memory};
        memory.allocated({.base = 0x1fff00000, .size = 0x200000, .born = 1});
        GraphKernel kernel{.origin = {.moment = 1},
                           .arguments = {{{0, parameter_size}}, std::string(parameter_size, '\0')}};
        std::memcpy(kernel.arguments.bytes.data(), &value, sizeof value);
        executables.built(context, {kernel});
        CHECK(executables.newly_dangling(context).empty());
        memory.freed(0x1fff00000, 1, 1, {2});
        return !executables.newly_dangling(context).empty();
    };
    CHECK(dangles(8, 0x200000000));
    CHECK(!dangles(16, 0x200000000));
    CHECK(dangles(64, 0x1fff00100));
    CHECK(!dangles(72, 0x1fff00100));
    CHECK(dangles(1024, 0x1fff00000));
    CHECK(!dangles(1032, 0x1fff00000));
}

TEST_CASE("a tensor is found behind the entries of freed tensors that it covers") {
    MemoryMap memory;
    memory.allocated({.base = 512, .size = 512 * 100});
    for (std::uint64_t i = 1; i <= 100; ++i) memory.tensor_allocated({512 * i, 100});
    for (std::uint64_t i = 1; i <= 100; ++i) memory.tensor_freed(512 * i);
    memory.tensor_allocated({1024, 512 * 90});
    CHECK(memory.bounds_of(512 * 80)->base == 1024);
    memory.tensor_freed(1024);
    memory.tensor_allocated({512 * 80, 100});
    CHECK(memory.bounds_of(512 * 80 + 99)->size == 100);
    CHECK(!memory.bounds_of(512 * 80 + 100));
}

TEST_CASE("pieces that are mapped side by side have one bound, for as long as they stay") {
    MemoryMap memory;
    for (const std::uint64_t base : {1000, 1100, 1200}) memory.allocated({base, 100, Allocation::Kind::mapped});
    memory.allocated({1300, 100});
    CHECK(memory.bounds_of(1150)->size == 300);
    CHECK(memory.bounds_of(1300)->size == 100);
    memory.freed(1200, 100, 1, {2});
    CHECK(memory.bounds_of(1150)->size == 200);
}

TEST_CASE("a graph still knows its other nodes' tensors after one node has changed") {
    MemoryMap memory;
    Executables executables{memory};
    memory.allocated({.base = 0x200001000, .size = 0x3000, .born = 1});
    const std::array<char, 2> nodes{};
    const auto node_with = [&](std::size_t index, std::uint64_t tensor) {
        memory.tensor_allocated({tensor, 100, 1});
        return GraphKernel{.node = &nodes.at(index),
                           .origin = {.moment = 2},
                           .arguments = {{{0, 8}}, {reinterpret_cast<const char*>(&tensor), 8}}};
    };
    const auto dangles_after_free = [&](std::uint64_t tensor, Moment at) {
        if (const auto freed = memory.tensor_freed(tensor); freed.is_in_graph) memory.graph_lost(freed, {at});
        return !executables.newly_dangling(context).empty();
    };
    executables.built(context, {node_with(0, 0x200001000), node_with(1, 0x200002000)});
    executables.node_changed(context, node_with(1, 0x200003000));
    CHECK(!dangles_after_free(0x200002000, 3));
    CHECK(dangles_after_free(0x200001000, 4));
    CHECK(dangles_after_free(0x200003000, 5));
}
