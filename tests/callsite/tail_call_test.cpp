#include <doctest/doctest.h>

#include "callsite/site_finder.h"

// They are not local, so with branch protection each begins with a landing pad.
[[gnu::noinline]] std::uintptr_t return_address() {
    return reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
}
[[gnu::noinline]] std::uintptr_t only_jumps() { return return_address(); }

TEST_CASE("a function that only jumps stands for the one that it jumps to") {
    CHECK(launchcheck::called_function(only_jumps()) == reinterpret_cast<std::uintptr_t>(&return_address));
}
