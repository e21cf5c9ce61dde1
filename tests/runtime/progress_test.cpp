#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <ostream>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "runtime/pending_launches.h"
#include "runtime/streams/graphs.h"

using namespace launchcheck;

namespace {

const std::array<char, 8> handles{};
const void* const context = &handles[0];
const StreamKey first{nullptr, &handles[1]};
const StreamKey second{nullptr, &handles[2]};

std::vector<Moment> unfinished(const LogHistory& history) {
    std::vector<Moment> moments;
    for (const auto& launch : pending_launches(history).unfinished) moments.push_back(launch.at.moment);
    return moments;
}

void add_launch(LogHistory& history, Position at, Marker marker = {}) {
    history.launches.add([&](RecentLaunch& entry) { entry = {.at = at, .marker = marker}; });
}

}  // namespace

TEST_CASE("a wait finishes the launches before it, on its stream or in its context") {
    using enum Ordering::Kind;
    LogHistory history;
    auto& order = history.order;
    for (const auto stream : {first, second}) order.add({other_stream_created, stream, context}, 0);
    for (Moment moment = 1; moment <= 4; ++moment) add_launch(history, {moment % 2 == 1 ? first : second, moment});
    order.add({stream_awaited, first, nullptr, 3}, 5);
    CHECK(unfinished(history) == std::vector<Moment>{2, 3, 4});
    order.add({event_recorded, second, &handles[3], 3}, 6);
    order.add({event_awaited, {}, &handles[3], 7}, 8);
    CHECK(unfinished(history) == std::vector<Moment>{3, 4});

    SUBCASE("a new stream with the same handle does not speak for the old one") {
        order.add({other_stream_created, first, context}, 9);
        order.add({stream_awaited, first, nullptr, 10}, 11);
        CHECK(unfinished(history) == std::vector<Moment>{3, 4});
    }
    SUBCASE("a signal that the host may have seen orders work, but does not finish it") {
        order.add({signals, first}, 9);
        CHECK(order.is_done({first, 3}));
        CHECK(unfinished(history) == std::vector<Moment>{3, 4});
    }
    SUBCASE("a wait for the context finishes all") {
        order.add({context_awaited, {}, context, 9}, 10);
        CHECK(unfinished(history).empty());
    }
}

TEST_CASE("a context's streams end with it, and a handle may come back") {
    Streams streams;
    streams.created(first.stream, context);
    streams.context_ended(context, nullptr);
    CHECK(streams.gone(first.stream)->with_its_context);
    streams.created(first.stream, context);
    CHECK(!streams.gone(first.stream));
}

TEST_CASE("markers leave the launches that share the number in their slot") {
    const std::uint32_t slot = 1;
    LogHistory history;
    Moment moment = 0;
    for (const std::uint32_t number : {0, 1, 1, 2}) add_launch(history, {first, moment++}, {&slot, number});
    CHECK(unfinished(history) == std::vector<Moment>{1, 2});
}

TEST_CASE("the history keeps the latest launches, and says whether it has dropped an unfinished one") {
    LogHistory history;
    constexpr auto count = RecentLaunches::capacity;
    for (Moment moment = 0; moment < count; ++moment) add_launch(history, {first, moment});
    CHECK(!pending_launches(history).some_were_dropped);
    add_launch(history, {first, count});
    CHECK(pending_launches(history).some_were_dropped);
    CHECK(std::pair{unfinished(history).front(), unfinished(history).back()} == std::pair<Moment, Moment>{1, count});
}

// Each thread appends a number under one lock, so the numbers give the order of the calls.
TEST_CASE("a reader gets the records of all threads whole and in the order of their calls, while the rings wrap") {
    Clock clock;
    const auto counts = std::make_unique<Counts>();
    CallLog log{clock, *counts};
    const KnownKernel kernel{.kernel = {.parameters = {{{0, 8}, {8, 3000}}}}};
    std::mutex calling;
    std::mutex reading;
    std::uint64_t appended = 0;
    std::uint64_t in_order = 0;
    const auto read = [&] {
        const std::scoped_lock lock{reading};
        log.read(Reader::memory, [](const record::Head&) {});
        log.read(Reader::checks, [&](const record::Head& head) {
            head.visit([&]<class Record>(const Record& each) {
                std::uint64_t number = 0;
                if constexpr (std::is_same_v<Record, record::TensorFreed>) number = each.base;
                if constexpr (std::is_same_v<Record, record::Launch>)
                    std::memcpy(&number, reinterpret_cast<const char*>(&each + 1) + each.argument_bytes - 8, 8);
                if (number == in_order) ++in_order;
            });
        });
    };
    const auto call = [&](unsigned seed) {
        std::mt19937 random{seed};
        auto& mine = log.take();
        std::array<std::uint64_t, 375> large{};
        const std::array<void*, 2> values{large.data(), large.data()};
        for (int i = 0; i < 20000; ++i) {
            while (!mine.has_room() && !mine.renew()) read();
            if (random() % 1000 == 0) read();
            const std::scoped_lock lock{calling};
            large.back() = appended++;
            if (random() % 10 == 0) {
                mine.append_launch({.values = values.data()}, &kernel, {}, nullptr);
            } else {
                mine.append(record::TensorFreed{large.back()});
            }
        }
    };
    for (auto& thread : std::array{std::thread{call, 1}, std::thread{call, 2}, std::thread{call, 3}}) thread.join();
    read();
    CHECK(in_order == 60000);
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
