#include "process/modules.h"

#include <dlfcn.h>
#include <doctest/doctest.h>

#include <array>
#include <ostream>

#include "support/command.h"

using namespace launchcheck;

TEST_CASE("a symbol is found where the loader finds it, in its version") {
    void* const handle = dlopen(TEST_FILES "/fake/runtime/libcudart.so.12", RTLD_NOW | RTLD_LOCAL);
    REQUIRE(handle);
    void* const expected = dlsym(handle, "cudaLaunchKernel");
    const auto runtime = module_named("libcudart").value();
    CHECK(runtime.name() == "libcudart.so.12");
    CHECK(runtime.symbol("cudaLaunchKernel") == expected);
    CHECK(runtime.symbol("cudaLaunchKernel", "libcudart.so.12") == expected);
    CHECK(!runtime.symbol("cudaLaunchKernel", "libcudart.so.13"));
    CHECK(!runtime.symbol("dlopen"));  // It only imports that.
    CHECK(definitions_of("cudaLaunchKernel") == std::vector{expected});
    CHECK(module_at(expected)->base() == runtime.base());
}

TEST_CASE("constant bytes are found in the program's file, and others are not") {
    static constexpr std::string_view constant = "a text that stands in the file";
    static std::array<char, 4> variable{'a'};
    const auto program = module_at(constant.data()).value();
    CHECK(program.is_program());
    CHECK(testing::read_file(program.path()).substr(program.file_offset(constant).value(), constant.size()) ==
          constant);
    CHECK(!program.file_offset({variable.data(), variable.size()}));
    CHECK(!module_at(&program));
}
