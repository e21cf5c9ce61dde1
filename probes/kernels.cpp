#include "probes/kernels.h"

#include "model/text.h"

namespace launchcheck {

namespace {

using Kind = ProbeKernel::Kind;

// The parts that differ between the kernels. `proof` may change %token, and must leave it right only if all went well.
struct Parts {
    // A kernel for an older target is held to a grid.x of 65535 on any GPU.
    std::string header = ".version 3.0\n.target sm_30";
    std::string globals;
    std::string parameters;
    std::string directives;
    std::string prologue;  // Run by every thread.
    std::string proof;     // Run by the last one.
};

std::string through_last_byte(std::string_view space, std::string_view qualifier) {
    return format(R"(
    mov.u64 %address, memory;
    cvt.u64.u32 %offset, %last;
    add.u64 %address, %address, %offset;
    st{1}.{0}.u8 [%address], %token;
    {2}
    ld{1}.{0}.u8 %token, [%address];)",
                  space, qualifier,
                  // Local memory cannot be volatile, so the address is made one that the compiler cannot follow.
                  qualifier.empty() ? "ld.volatile.global.u32 %a, [%witness + 28];\n    cvt.u64.u32 %offset, %a;\n    "
                                      "add.u64 %address, %address, %offset;"
                                    : "");
}

// More values than there are registers, all alive at once, in code that never runs.
std::string hold_registers(std::uint32_t registers) {
    const auto values = registers + 8;
    auto code = format(".reg .u32 %held<{}>;\n    setp.ne.u32 %p, %token, 0;\n    @%p bra HELD;\n", values);
    for (std::uint32_t i = 0; i < values; ++i)
        code += format("    ld.volatile.global.u32 %held{}, [%witness + {}];\n", i, 4 * i);
    for (std::uint32_t i = 0; i < values; ++i)
        code += format("    st.volatile.global.u32 [%witness + {}], %held{};\n", 4 * i, i);
    return code + "HELD:";
}

// No block leaves before all have come, which they do only if all run at once. The wait is bounded, for the watchdog,
// and a block that gives up spoils the count.
constexpr const char* meet_all_blocks = R"(
    mov.u32 %a, %tid.x;
    add.u32 %a, %a, 1;
    mov.u32 %b, %ntid.x;
    setp.ne.u32 %p, %a, %b;
    @%p bra MET;
    atom.global.add.u32 %a, [%witness + 28], 1;
    mov.u32 %b, %nctaid.x;
    mov.u32 %c, 0;
WAIT:
    ld.volatile.global.u32 %a, [%witness + 28];
    setp.ge.u32 %p, %a, %b;
    @%p bra MET;
    add.u32 %c, %c, 1;
    setp.lt.u32 %p, %c, 200000;
    @%p bra WAIT;
    atom.global.or.b32 %a, [%witness + 28], 0x80000000;
MET:)";

Parts parts_of(ProbeKernel kernel) {
    const auto size = kernel.size;
    switch (kernel.kind) {
        case Kind::static_shared:
            return {.prologue = format(".shared .b8 memory[{}];", size),
                    .proof = through_last_byte("shared", ".volatile")};
        case Kind::dynamic_shared:
            return {.globals = ".extern .shared .b8 memory[];", .proof = through_last_byte("shared", ".volatile")};
        case Kind::local:
            return {.prologue = format(".local .b8 memory[{}];", size), .proof = through_last_byte("local", "")};
        case Kind::registers:
            return {.directives = format(".maxnreg {}", size), .prologue = hold_registers(size)};
        case Kind::parameters: {
            const auto rest = size - fixed_parameter_bytes;
            Parts parts{.parameters = format(", .param .b8 memory[{}]", rest),
                        .proof = format("ld.param.u8 %token, [memory + {}];", rest - 1)};
            if (size > 4096) parts.header = ".version 8.1\n.target sm_70";
            return parts;
        }
        case Kind::cluster:
            return {.header = ".version 7.8\n.target sm_90",
                    .prologue = "barrier.cluster.arrive;\n    barrier.cluster.wait;",
                    .proof =
                        "mov.u32 %a, %cluster_nctarank;\n    mov.u32 %b, %nctaid.x;\n    setp.ne.u32 %p, %a, %b;\n    "
                        "@%p ret;"};
        case Kind::cooperative:
            return {.prologue = meet_all_blocks};
        case Kind::shape:
            break;
    }
    return {};
}

}  // namespace

std::string ptx_of(ProbeKernel kernel) {
    const auto parts = parts_of(kernel);
    std::string only_the_last;
    std::string write_shape;
    int offset = 0;
    for (const auto* index : {"tid", "ctaid"}) {
        for (const auto axis : axes) {
            only_the_last += format(
                "    mov.u32 %a, %{0}.{1};\n    add.u32 %a, %a, 1;\n    mov.u32 %b, %n{0}.{1};\n"
                "    setp.ne.u32 %p, %a, %b;\n    @%p ret;\n",
                index, letter(axis));
            write_shape += format("    mov.u32 %b, %n{}.{};\n    st.global.u32 [%witness + {}], %b;\n", index,
                                  letter(axis), offset);
            offset += 4;
        }
    }
    return format(R"({}
.address_size 64
{}
.entry probe(.param .u64 witness, .param .u32 token, .param .u32 last{}) {}
{{
    .reg .pred %p;
    .reg .u32 %a, %b, %c, %token, %last;
    .reg .u64 %witness, %address, %offset;
    ld.param.u64 %witness, [witness];
    ld.param.u32 %token, [token];
    ld.param.u32 %last, [last];
    {}
{}    {}
{}    st.global.u32 [%witness + 24], %token;
    ret;
}}
)",
                  parts.header, parts.globals, parts.parameters, parts.directives, parts.prologue, only_the_last,
                  parts.proof, write_shape);
}

}  // namespace launchcheck
