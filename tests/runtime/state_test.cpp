#include <doctest/doctest.h>

#include <array>
#include <ostream>
#include <thread>

#include "runtime/kernels/registry.h"

using namespace launchcheck;

namespace {

const void* handle(std::size_t number) {
    static std::array<char, 20000> addresses;
    return &addresses.at(number);
}

const Device gpu;

const KnownKernel* publish(KernelRegistry& registry, const void* kernel, std::uint32_t registers = 8) {
    return registry.publish(kernel, *registry.record_of(kernel, gpu), {.kernel = {.registers = registers}});
}

}  // namespace

TEST_CASE("a reader finds the right facts while the table grows") {
    KernelRegistry registry;
    constexpr std::uint32_t count = 20000;
    const std::jthread writer{[&] {
        for (std::uint32_t i = 0; i < count; ++i) {
            registry.handed_out(handle(i), HandleKind::function, handle(i), "scale");
            publish(registry, handle(i), i % 255);
        }
    }};
    for (std::uint32_t i = 0; i < count; ++i) {
        const KnownKernel* found = nullptr;
        while (!(found = registry.known(handle(i)))) std::this_thread::yield();
        REQUIRE(found->kernel.registers == i % 255);
    }
    registry.unloaded(handle(7));
    CHECK(!registry.known(handle(7)));
    CHECK(!registry.known(nullptr));
}

TEST_CASE("a kernel has one record on each GPU, under all its handles") {
    KernelRegistry registry;
    const auto [library, module, kernel, function] = std::array{handle(1), handle(2), handle(3), handle(4)};
    const auto image = std::make_shared<Image>("", "");
    registry.loaded(library, image);
    registry.module_of_library(module, library);
    const auto loaded = registry.handed_out(kernel, HandleKind::kernel, library, "scale").kernel;
    CHECK(registry.handed_out(function, HandleKind::function, module, "scale").kernel == loaded);
    CHECK(loaded->image == image);
    const Device other;
    CHECK(registry.record_of(kernel, gpu) == registry.record_of(function, gpu));
    CHECK(registry.record_of(kernel, gpu) != registry.record_of(kernel, other));
    publish(registry, kernel);
    publish(registry, function);

    SUBCASE("handing it out again changes nothing") {
        registry.function_of_kernel(function, kernel);
        CHECK((registry.known(kernel) && registry.known(function)));
    }
    SUBCASE("a change through one handle reaches the other") {
        registry.changed(kernel);
        CHECK((!registry.known(kernel) && !registry.known(function)));
    }
    SUBCASE("unloading forgets both") {
        registry.unloaded(library);
        CHECK((!registry.known(kernel) && !registry.known(function)));
        CHECK(!registry.find(function));
        CHECK(!registry.latest("scale"));
    }
    SUBCASE("a handle that another module took over outlives its first owner") {
        registry.handed_out(function, HandleKind::function, handle(5), "other");
        registry.unloaded(library);
        CHECK(registry.find(function)->kernel->symbol == "other");
    }
    SUBCASE("no handle is vouched for once a context has ended") {
        CHECK(registry.latest("scale") == function);
        registry.context_ended(handle(6));
        CHECK(!registry.latest("scale"));
    }
}

TEST_CASE("a thread that is late with a kernel's facts cannot bring them back") {
    KernelRegistry registry;
    const auto [module, function] = std::array{handle(1), handle(2)};
    registry.handed_out(function, HandleKind::function, module, "scale");
    const auto record = registry.record_of(function, gpu);
    const auto* facts = publish(registry, function);
    SUBCASE("in time, it enables the fast path") {
        registry.set_policy(function, *record, *facts, {true});
        CHECK(registry.known(function)->policy.has_fast_path);
    }
    SUBCASE("after its limits have changed") {
        registry.changed(function);
        registry.set_policy(function, *record, *facts, {true});
        CHECK(!registry.known(function));
    }
    SUBCASE("after an unload") {
        registry.unloaded(module);
        SUBCASE("alone") {}
        SUBCASE("and a load of another kernel at the same handle") {
            registry.handed_out(function, HandleKind::function, module, "other");
        }
        registry.set_policy(function, *record, *facts, {true});
        registry.publish(function, *record, *facts);
        CHECK(!registry.known(function));
    }
}

TEST_CASE("an unloaded handle is remembered until it is handed out again") {
    KernelRegistry registry;
    const auto [module, function, own_context] = std::array{handle(1), handle(2), handle(3)};
    const Trace ending;
    registry.loaded(module, nullptr, {own_context});
    CHECK(registry.handed_out(function, HandleKind::function, module, "scale").context == own_context);
    SUBCASE("with its module") { registry.unloaded(module, &ending); }
    SUBCASE("with its context") { registry.context_ended(own_context, &ending); }
    CHECK(registry.find_unloaded(function)->gone.trace == &ending);
    CHECK(registry.find_unloaded(function)->registration.kernel->symbol == "scale");
    CHECK(!registry.handed_out(function, HandleKind::function, module, "other").context);
    CHECK(!registry.find_unloaded(function));
}
