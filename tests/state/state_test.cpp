#include <doctest/doctest.h>

#include <array>
#include <ostream>
#include <thread>

#include "state/kernel_registry.h"
#include "state/known_kernels.h"

using namespace launchcheck;

namespace {

const void* handle(std::size_t number) {
    static std::array<char, 20000> addresses;
    return &addresses.at(number);
}

}  // namespace

TEST_CASE("a reader finds the right facts while the table grows") {
    KnownKernels known;
    constexpr std::uint32_t count = 20000;
    const std::jthread writer{[&] {
        for (std::uint32_t i = 0; i < count; ++i) known.remember(handle(i), {.kernel = {.registers = i % 255}});
    }};
    for (std::uint32_t i = 0; i < count; ++i) {
        const KnownKernel* found = nullptr;
        while (!(found = known.find(handle(i)))) std::this_thread::yield();
        REQUIRE(found->kernel.registers == i % 255);
    }
    known.forget(handle(7));
    CHECK(!known.find(handle(7)));
    CHECK(!known.find(nullptr));
}

TEST_CASE("a kernel is one state under all its handles") {
    std::vector<const void*> changed;
    KernelRegistry registry{[&](const void* each) { changed.push_back(each); }};
    const auto [library, module, kernel, function] = std::array{handle(1), handle(2), handle(3), handle(4)};
    const auto image = std::make_shared<StoredImage>();
    registry.loaded(library, image);
    registry.module_of_library(module, library);
    const auto state = registry.handed_out(kernel, HandleKind::kernel, library, "scale").state;
    CHECK(registry.handed_out(function, HandleKind::function, module, "scale").state == state);
    CHECK(state->image == image);
    changed.clear();

    SUBCASE("handing it out again changes nothing") {
        registry.function_of_kernel(function, kernel);
        CHECK(changed.empty());
    }
    SUBCASE("a change through one handle reaches the other") {
        registry.changed(kernel);
        CHECK(changed == std::vector{kernel, function});
    }
    SUBCASE("unloading forgets both") {
        registry.unloaded(library);
        CHECK(changed == std::vector{kernel, function});
        CHECK(!registry.find(function));
        CHECK(!registry.latest("scale"));
    }
    SUBCASE("a handle that another module took over outlives its first owner") {
        registry.handed_out(function, HandleKind::function, handle(5), "other");
        registry.unloaded(library);
        CHECK(registry.find(function)->state->symbol == "other");
    }
    SUBCASE("no handle is vouched for once a context has ended") {
        CHECK(registry.latest("scale") == function);
        registry.context_ended(handle(6));
        CHECK(!registry.latest("scale"));
    }
}

TEST_CASE("an unloaded handle is remembered until it is handed out again") {
    KernelRegistry registry{[](const void*) {}};
    const auto [module, function, own_context] = std::array{handle(1), handle(2), handle(3)};
    const Trace ending;
    registry.loaded(module, nullptr, {own_context});
    CHECK(registry.handed_out(function, HandleKind::function, module, "scale").context == own_context);
    SUBCASE("with its module") { registry.unloaded(module, &ending); }
    SUBCASE("with its context") { registry.context_ended(own_context, &ending); }
    CHECK(registry.find_unloaded(function)->gone.trace == &ending);
    CHECK(registry.find_unloaded(function)->registration.state->symbol == "scale");
    CHECK(!registry.handed_out(function, HandleKind::function, module, "other").context);
    CHECK(!registry.find_unloaded(function));
}
