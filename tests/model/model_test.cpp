#include <doctest/doctest.h>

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

TEST_CASE("a long name loses its deepest template arguments first, and then its parameters") {
    const auto* name = "void run<Outer<Inner<float, 128>, int>, true>(Parameters, long)";
    CHECK(shortened(name, 100) == name);
    CHECK(shortened(name, 60) == "void run<Outer<Inner<...>, int>, true>(Parameters, long)");
    CHECK(shortened(name, 45) == "void run<Outer<...>, true>(Parameters, long)");
    CHECK(shortened(name, 10) == "void run<...>(...)");
    CHECK(shortened("bool operator< <Some<Long>>(A, B)", 30) == "bool operator< <...>(A, B)");
    CHECK(shortened("fill[abi:v1][abi:cw51cXTLSUwv1sDUaKthqa](long)", 20) == "fill(long)");
    CHECK(shortened(">>>((<", 1) == ">>>(...");
}

TEST_CASE("a signature gives its parameters' types") {
    using Types = std::vector<std::string>;
    CHECK(parameter_types(
              "void (anonymous namespace)::f<g(int, int)>(float const*, pair<int, int>, void (*)(int, int))") ==
          Types{"float const*", "pair<int, int>", "void (*)(int, int)"});
    CHECK(parameter_types("f()").empty());
    CHECK(parameter_types("plain").empty());
}
