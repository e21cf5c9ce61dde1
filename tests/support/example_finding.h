#pragma once

#include "model/finding.h"

namespace launchcheck::testing {

inline Finding example(std::uint32_t line = 31) {
    return {.rule = "block-threads",
            .message = "a block of 1056 threads is over the limit of 1024",
            .measure = Measure{1056, 1024, Unit::threads},
            .notes = {"33 x 32 x 1 = 1056."},
            .related = {{"An earlier call.", Frame{"setup.cu", 7}}},
            .cuda_error = "CUDA_ERROR_INVALID_VALUE",
            .kernel = "multiply(float*)",
            .launch = Launch{.block = {33, 32}},
            .device = "sm_90",
            .site = {{{"matmul.cu", line, "main"}}, Frame{"train.py", 5, "step"}},
            .fix = Fix{"Launch less.", Launch{{2}, {32, 32}, 8, Dim3{2}, true}, 8, true}};
}

}  // namespace launchcheck::testing
