// Small kernels in PTX, and the buffers that they are given.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "instrument/instrument.h"
#include "model/witness.h"

namespace launchcheck::testing {

// %d0, %d1 and %d2 are its arguments, %r1 is the thread, and %r8 and %d8 are values from memory.
inline std::string module_with(const std::string& body, const std::string& before = "") {
    return ".version 8.0\n.target sm_90\n.address_size 64\n" + before +
           "\n.entry k(.param .u64 p, .param .u64 q, .param .u64 n) {\n"
           ".reg .b32 %r<9>; .reg .b64 %d<9>; .reg .pred %p<3>; .local .align 8 .b8 own[16];\n"
           "ld.param.u64 %d0, [p]; ld.param.u64 %d1, [q]; ld.param.u64 %d2, [n]; mov.u32 %r1, %tid.x;\n"
           "ld.local.u32 %r8, [own]; ld.local.u64 %d8, [own+8];\n" +
           body + "\nret; }";
}

inline KernelCode code_in(const std::string& module) { return ImageCode{Bytes{module}}.code("k", {9, 0}); }

inline ptx::InstrumentedKernel instrumented_with(const std::string& body, const std::string& before = "") {
    return ptx::instrument(code_in(module_with(body, before)), "k");
}

// The first two lie side by side.
inline constexpr Extent first_buffer{1ULL << 40, 512};
inline constexpr Extent second_buffer{first_buffer.base + 512, 100, true};
inline constexpr Extent far_buffer{1ULL << 41, 4000};

inline std::optional<Extent> find_buffer(std::uint64_t address) {
    for (const auto buffer : {first_buffer, second_buffer, far_buffer}) {
        if (buffer.holds(address)) return buffer;
    }
    return std::nullopt;
}

inline std::vector<std::uint64_t> values_for(const ptx::Plan& plan, const std::vector<std::uint64_t>& arguments) {
    std::vector<std::uint64_t> values;
    values.reserve(plan.origins.size());
    for (const auto& origin : plan.origins) values.push_back(origin.variable ? 0 : arguments.at(origin.word.index));
    return values;
}

}  // namespace launchcheck::testing
