#include <doctest/doctest.h>

#include <sstream>

#include "logs/mentions.h"
#include "logs/messages.h"
#include "model/text.h"

using namespace launchcheck;

namespace {

std::string codes_in(std::string_view line) {
    std::vector<std::string> codes;
    if (!is_worth_reading(lower_case(line))) return "";
    for (const auto& mention : errors_in(line))
        codes.push_back(format("{}{}", mention.error->code, mention.ambiguous ? "?" : ""));
    return joined(codes, " ");
}

}  // namespace

TEST_CASE("a name is trusted over CUDA's text, and that over a number") {
    CHECK(codes_in("CUDA error 2 (cudaErrorIllegalAddress): out of memory") == "700");
    CHECK(codes_in("cuda runtime error (4) : unspecified launch failure") == "719");
    CHECK(codes_in("CUDA error: unspecified launch failure in prior launch") == "53");
    CHECK(codes_in("CUDA error: operation not permitted when stream is capturing") == "900");
    CHECK(codes_in("GPUassert: invalid argument solver.cu 88") == "1");
    CHECK(codes_in("cuModuleLoad failed: Invalid ptx") == "218");
}

TEST_CASE("a bare number is ambiguous unless the driver returned it") {
    CHECK(codes_in("CUDA error 4 in main") == "4? 719?");
    CHECK(codes_in("cudaMemcpy failed with error code 77") == "700");
    CHECK(codes_in("cuCtxSynchronize returned 0x4") == "4");
    CHECK(codes_in("CUDA error at a.cu:76 code=209") == "209");
}

TEST_CASE("other programs' errors, and success, are left alone") {
    for (const auto* line :
         {"open: Invalid argument", "java.lang.Error: out of memory", "make: *** [cuda.o] Error 1",
          "CUDA error 0: no error", "error == cudaSuccess", "cuBLAS error 13 on cuda:0",
          "epoch 700: loss 0.1 on cuda:0", "CUDA error: CUBLAS_STATUS_NOT_SUPPORTED when calling cublasSgemm",
          "CUDA kernel errors might be asynchronously reported at some other API call",
          "a.cu(12): error: identifier \"cudaError_t\" is undefined", "CUDA error", "cudaMalloc failed with code"}) {
        CHECK_MESSAGE(codes_in(line) == "", line);
    }
}

TEST_CASE("every error is found by its own text") {
    for (const auto& error : error_codes()) {
        if (error.code == 0 || error.cuda_text.empty()) continue;
        const auto found = errors_in(format("RuntimeError: CUDA error: {}", error.cuda_text));
        REQUIRE(found.size() == 1);
        CHECK(found[0].error->cuda_text == error.cuda_text);
    }
}

TEST_CASE("a launch's numbers are read in both of XLA's wordings") {
    const Launch expected{{2, 70000, 1}, {64, 2, 1}, 512};
    for (const auto* line :
         {"CUDA kernel: f with block dimensions: 64x2x1 and grid dimensions: 2x70000x1 and shared memory size: 512: x",
          "CUDA kernel: f; block dims: 64x2x1; grid dims: 2x70000x1; shared memory size: 512"}) {
        CHECK(launch_in(line).value().launch == expected);
        CHECK(launch_in(line).value().kernel == "f");
    }
    CHECK(!launch_in("block dimensions: 64x2 and grid dimensions: many"));
}

TEST_CASE("a library's own check gives a finding only if its numbers break the limit") {
    CHECK(breach_in("out of resource: shared memory, Required: 200, Hardware limit: 100.")->measure ==
          Measure{200, 100, Unit::bytes});
    CHECK(breach_in("Number of threads per block exceeds kernel limit (896 > 768).")->measure ==
          Measure{896, 768, Unit::threads});
    CHECK(!breach_in("out of resource: shared memory, Required: 100, Hardware limit: 100."));
    CHECK(!breach_in("out of resource: shared memory, Hardware limit: 100."));
}

TEST_CASE("lines lose their colours, and a long one comes in parts that cut no message") {
    std::istringstream log{"a\r\n\033[1;31mb\033[0m\rc\n" + std::string(16380, 'x') + " CUDA_ERROR_INVALID_PTX " +
                           std::string(50000, 'y')};
    std::string seen;
    for_each_line(log, [&](std::string_view line, std::uint64_t number) {
        CHECK(line.size() <= 16384);
        seen += line.size() == 1 ? format("{}{} ", number, line) : codes_in(line);
    });
    CHECK(seen == "1a 2b 2c 218");
}
