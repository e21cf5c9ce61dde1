#include <doctest/doctest.h>

#include <array>
#include <random>

#include "model/kernel.h"
#include "model/symbol.h"
#include "model/text.h"

using namespace launchcheck;

TEST_CASE("a volume that needs more than 64 bits does not wrap") {
    CHECK(Dim3{65536, 65536}.volume() == 4294967296);
    CHECK(Dim3{1U << 31, 1U << 31, 4}.volume() == uncountable);
    CHECK(counted(uncountable, "thread") == "2^64 or more threads");
}

TEST_CASE("counts and lists read as English") {
    CHECK(counted(1, "launch") == "1 launch");
    CHECK(counted(0, "launch") == "0 launches");
    CHECK(byte_range(8, 1) == "byte 8");
    CHECK(byte_range(8, 4) == "bytes 8 to 11");
    CHECK(listed({"a"}) == "a");
    CHECK(listed({"a", "b", "c"}) == "a, b and c");
}

TEST_CASE("only mangled names are demangled") {
    CHECK(demangled("_Z5scalePfi") == "scale(float*, int)");
    CHECK(demangled("f") == "f");
    CHECK(demangled("_Zbroken") == "_Zbroken");
}

TEST_CASE("a name without its return type, template arguments and parameters") {
    CHECK(qualified_name("void a::(anonymous namespace)::b<c::d<int>, 4>::run<1>(x::y<z>)") == "a::b::run");
    CHECK(qualified_name("std::pair<int, int> make(int)") == "make");
    CHECK(qualified_name("cudaLaunchKernel<char>") == "cudaLaunchKernel");
    CHECK(base_name("void tiles::transpose<float, 16>(float*)") == "transpose");
    CHECK(base_name("") == "");
}

TEST_CASE("a long name loses what tells least first") {
    const auto* name = "void ns::run<ns::Outer<std::Inner<float, 128>, int>, true>(ns::Parameters, long)";
    CHECK(shortened(name, 80) == name);
    CHECK(shortened(name, 79) == "ns::run<Outer<Inner<float, 128>, int>, true>(Parameters, long)");
    CHECK(shortened(name, 50) == "ns::run<Outer<Inner<float, 128>, int>, true>(...)");
    CHECK(shortened(name, 40) == "run<Outer<Inner<float, 128>, int>, true>");
    CHECK(shortened(name, 38) == "run<Outer<Inner<float, 128>, ...>>");
    CHECK(shortened(name, 10) == "run<...>");
    CHECK(shortened("std::vector<float, std::allocator<float> > fetch<float>(float*)", 30) == "fetch<float>(float*)");
    CHECK(shortened("ns::Buffer::operator bool(ns::Tag) const", 38) == "ns::Buffer::operator bool(Tag) const");
    CHECK(shortened("fill[abi:v1][abi:cw51cXTLSUwv1sDUaKthqa](long)", 20) == "fill(long)");
    CHECK(shortened("triton_poi_fused_add_mul_native_layer_norm_17", 24) == "triton_poi_fus...norm_17");
    CHECK(shortened("größengrößengrößengrößen", 12) == "größen...ßen");
}

TEST_CASE("a short name keeps the functor or the lambda that makes the kernel what it is") {
    CHECK(shortened("void at::each<4, at::(anonymous namespace)::silu(at::Iterator&)::{lambda()#1}::operator()() "
                    "const::{lambda(c10::Half)#1}, std::array<char*, 2ul> >(int, std::array<char*, 2ul>)",
                    60) == "at::each<4, silu::{lambda(Half)#1}, array<char*, 2ul>>(...)");
    CHECK(shortened("void each<Binary<unsigned long, unsigned long, unsigned long, at::Mul<float> >, Offsets>(int)",
                    50) == "each<Binary<unsigned long x3, Mul<float>>, ...>");
}

TEST_CASE("any text is shortened to its width") {
    const std::array pieces{"<",          ">",      "(",     ")",  "{",     "}",
                            "::",         ", ",     " ",     "a",  "ö",     "operator",
                            "operator()", " const", "void ", "->", "[abi:", "(anonymous namespace)"};
    std::mt19937 random{1};
    for (int round = 0; round < 5000; ++round) {
        std::string name;
        for (auto count = random() % 40; count > 0; --count) name += pieces.at(random() % pieces.size());
        const auto width = 10 + random() % 40;
        INFO(name, " in ", width);
        REQUIRE(count_characters(shortened(name, width)) <= width);
    }
}

TEST_CASE("a signature gives its parameters' types") {
    using Types = std::vector<std::string>;
    CHECK(parameter_types(
              "void (anonymous namespace)::f<g(int, int)>(float const*, pair<int, int>, void (*)(int, int))") ==
          Types{"float const*", "pair<int, int>", "void (*)(int, int)"});
    CHECK(parameter_types("f()").empty());
    CHECK(parameter_types("plain").empty());
}

TEST_CASE("packed arguments may end early only within a large last parameter") {
    CHECK(is_whole_buffer(144, {{0, 4096}}));
    CHECK(!is_whole_buffer(0, {{0, 4096}}));
    CHECK(!is_whole_buffer(4100, {{0, 4096}}));
    CHECK(!is_whole_buffer(8, {{0, 8}, {8, 4096}}));
    CHECK(!is_whole_buffer(16, {{0, 8}, {8, 64}}));
    CHECK(is_whole_buffer(0, {}));
}
