// All that depends on the processor.

#pragma once

#include <elf.h>
#include <unwind.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

// A function that takes `code` reads the direct branch at its start. The code is mapped in this process.
namespace launchcheck::processor {

// A function that does nothing but jump: to `address`, or to where the pointer at `address` points.
struct Thunk {
    std::uintptr_t address;
    bool is_pointer;
};

#if defined(__x86_64__)

inline constexpr std::size_t longest_thunk = 12;
inline constexpr std::size_t instruction_alignment = 1;
inline constexpr std::size_t call_size = 5;

inline bool binds_import(unsigned relocation) {
    return relocation == R_X86_64_JUMP_SLOT || relocation == R_X86_64_GLOB_DAT;
}

template <class Offset>
std::optional<std::uintptr_t> relative(std::string_view code, std::string_view opcode) {
    Offset offset = 0;
    if (!code.starts_with(opcode) || code.size() < opcode.size() + sizeof offset) return std::nullopt;
    std::memcpy(&offset, code.data() + opcode.size(), sizeof offset);
    return reinterpret_cast<std::uintptr_t>(code.data()) + opcode.size() + sizeof offset + offset;
}

inline std::optional<std::uintptr_t> call_at(std::string_view code) { return relative<std::int32_t>(code, "\xe8"); }

inline std::optional<std::uintptr_t> jump_at(std::string_view code) {
    return code.starts_with('\xeb') ? relative<std::int8_t>(code, "\xeb") : relative<std::int32_t>(code, "\xe9");
}

inline std::optional<Thunk> thunk_at(std::string_view code) {
    for (const std::string_view prefix : {"\xf3\x0f\x1e\xfa", "\xf2"}) {  // endbr64, bnd
        if (code.starts_with(prefix)) code.remove_prefix(prefix.size());
    }
    if (const auto pointer = relative<std::int32_t>(code, "\xff\x25")) return Thunk{*pointer, true};
    const auto target = jump_at(code);
    return target ? std::optional{Thunk{*target, false}} : std::nullopt;
}

inline std::uintptr_t without_signature(std::uintptr_t return_address) { return return_address; }

// The compiler's own prefetch would share the line with the core that read it last.
[[gnu::always_inline]] inline void prefetch_to_write(const char* address) { asm("prefetchw %0" : : "m"(*address)); }

// Where a frame most likely keeps its return address, if that is not at its top.
inline std::optional<std::uintptr_t> return_slot(_Unwind_Context* /*frame*/) { return std::nullopt; }

// The rounding mode, the traps and the flags of floating-point arithmetic. Setting them is slower than reading them.
struct FloatState {
    unsigned word = 0x1f80;

    static FloatState current() { return {__builtin_ia32_stmxcsr()}; }
    bool has_usual_modes() const { return (word & ~0x3fU) == FloatState{}.word; }
    void set() const { __builtin_ia32_ldmxcsr(word); }
    bool operator==(const FloatState&) const = default;
};

#else

inline constexpr std::size_t longest_thunk = 24;
inline constexpr std::size_t instruction_alignment = 4;
inline constexpr std::size_t call_size = 4;

inline bool binds_import(unsigned relocation) {
    return relocation == R_AARCH64_JUMP_SLOT || relocation == R_AARCH64_GLOB_DAT;
}

inline std::uint32_t instruction_at(std::string_view code, std::size_t index = 0) {
    std::uint32_t word = 0;
    if (code.size() >= (index + 1) * sizeof word) std::memcpy(&word, code.data() + index * sizeof word, sizeof word);
    return word;
}

// Six bits of opcode, and a signed count of instructions.
inline std::optional<std::uintptr_t> relative(std::string_view code, std::uint32_t opcode) {
    const auto word = instruction_at(code);
    if (word >> 26 != opcode) return std::nullopt;
    return reinterpret_cast<std::uintptr_t>(code.data()) + (static_cast<std::int32_t>(word << 6) >> 4);
}

inline std::optional<std::uintptr_t> call_at(std::string_view code) { return relative(code, 0b100101); }
inline std::optional<std::uintptr_t> jump_at(std::string_view code) { return relative(code, 0b000101); }

// An entry of the procedure linkage table begins with `adrp x16, PAGE` and `ldr x17, [x16, OFFSET]`.
inline std::optional<Thunk> thunk_at(std::string_view code) {
    if ((instruction_at(code) & 0xffffff3f) == 0xd503241f) code.remove_prefix(instruction_alignment);  // bti
    if (const auto target = jump_at(code)) return Thunk{*target, false};
    const auto adrp = instruction_at(code);
    const auto ldr = instruction_at(code, 1);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) return std::nullopt;
    constexpr std::int64_t page = 4096;
    const std::int64_t pages = (static_cast<std::int32_t>(adrp << 8) >> 13) * 4 + (adrp >> 29 & 3) * std::int64_t{1};
    return Thunk{(reinterpret_cast<std::uintptr_t>(code.data()) & -page) + pages * page + (ldr >> 10 & 0xfff) * 8,
                 true};
}

// Under -mbranch-protection, a return address that is saved on the stack has a signature in its high bits.
inline std::uintptr_t without_signature(std::uintptr_t return_address) {
    register std::uintptr_t link asm("x30") = return_address;
    asm("hint #7" : "+r"(link));  // xpaclri, which does nothing on a processor without signatures
    return link;
}

[[gnu::always_inline]] inline void prefetch_to_write(const char* address) { __builtin_prefetch(address, 1); }

// The return address follows the caller's frame pointer, to which x29 points.
inline std::optional<std::uintptr_t> return_slot(_Unwind_Context* frame) { return _Unwind_GetGR(frame, 29) + 8; }

struct FloatState {
    std::uint64_t modes = 0;
    std::uint64_t flags = 0;

    static FloatState current() {
        FloatState state;
        asm volatile("mrs %0, fpcr\nmrs %1, fpsr" : "=r"(state.modes), "=r"(state.flags));
        return state;
    }
    bool has_usual_modes() const { return modes == 0; }
    void set() const { asm volatile("msr fpcr, %0\nmsr fpsr, %1" : : "r"(modes), "r"(flags)); }
    bool operator==(const FloatState&) const = default;
};

#endif

}  // namespace launchcheck::processor

// The rest is text for the assembler.
//
// LAUNCHCHECK_JUMP_THROUGH(pointer) jumps to the function that a variable points to, with the arguments and the return
// address as they came.
//
// LAUNCHCHECK_DLSYM_BODY asks launchcheck_route_dlsym, and returns its answer or jumps to the real dlsym. It has to be
// a jump: what RTLD_NEXT and RTLD_DEFAULT find depends on the return address.
//
// LAUNCHCHECK_CALL_ON_STACK_BODY takes an argument, a function and the top of a stack, and calls the function there.
// Its frame is described, so that unwinders and debuggers go on into the caller's stack, which `swapcontext` would
// hide.

// clang-format off
#if defined(__x86_64__)

#define LAUNCHCHECK_FIRST_GLIBC "GLIBC_2.2.5"
#define LAUNCHCHECK_SYMBOL_CONSTRAINT "i"
#define LAUNCHCHECK_JUMP_THROUGH(pointer) \
    "endbr64\n"                           \
    "jmp *" pointer "(%rip)\n"
#define LAUNCHCHECK_DLSYM_BODY           \
    "endbr64\n"                          \
    "mov (%rsp), %rdx\n"                 \
    "sub $24, %rsp\n"                    \
    ".cfi_adjust_cfa_offset 24\n"        \
    "mov %rdi, (%rsp)\n"                 \
    "mov %rsi, 8(%rsp)\n"                \
    "call launchcheck_route_dlsym\n"     \
    "mov (%rsp), %rdi\n"                 \
    "mov 8(%rsp), %rsi\n"                \
    "add $24, %rsp\n"                    \
    ".cfi_adjust_cfa_offset -24\n"       \
    "test %rdx, %rdx\n"                  \
    "jz 1f\n"                            \
    "jmp *%rdx\n"                        \
    "1: ret\n"

#define LAUNCHCHECK_CALL_ON_STACK_BODY \
    "push %rbp\n"                      \
    ".cfi_adjust_cfa_offset 8\n"       \
    ".cfi_rel_offset %rbp, 0\n"        \
    "mov %rsp, %rbp\n"                 \
    ".cfi_def_cfa_register %rbp\n"     \
    "mov %rdx, %rsp\n"                 \
    "call *%rsi\n"                     \
    "leave\n"                          \
    ".cfi_def_cfa %rsp, 8\n"           \
    "ret\n"

#elif defined(__aarch64__)

#define LAUNCHCHECK_FIRST_GLIBC "GLIBC_2.17"
#define LAUNCHCHECK_SYMBOL_CONSTRAINT "S"
#define LAUNCHCHECK_JUMP_THROUGH(pointer)    \
    "hint #34\n" /* bti c */                 \
    "adrp x16, " pointer "\n"                \
    "ldr x16, [x16, :lo12:" pointer "]\n"    \
    "br x16\n"
#define LAUNCHCHECK_DLSYM_BODY           \
    "hint #34\n"                         \
    "stp x29, x30, [sp, -32]!\n"         \
    ".cfi_adjust_cfa_offset 32\n"        \
    ".cfi_rel_offset x30, 8\n"           \
    "stp x0, x1, [sp, 16]\n"             \
    "mov x2, x30\n"                      \
    "bl launchcheck_route_dlsym\n"       \
    "mov x16, x1\n"                      \
    "cbz x16, 1f\n"                      \
    "ldp x0, x1, [sp, 16]\n"             \
    "1: ldp x29, x30, [sp], 32\n"        \
    ".cfi_adjust_cfa_offset -32\n"       \
    ".cfi_restore x30\n"                 \
    "cbz x16, 2f\n"                      \
    "br x16\n"                           \
    "2: ret\n"

#define LAUNCHCHECK_CALL_ON_STACK_BODY \
    "stp x29, x30, [sp, -16]!\n"       \
    ".cfi_adjust_cfa_offset 16\n"      \
    ".cfi_rel_offset x29, 0\n"         \
    ".cfi_rel_offset x30, 8\n"         \
    "mov x29, sp\n"                    \
    ".cfi_def_cfa_register x29\n"      \
    "mov sp, x2\n"                     \
    "blr x1\n"                         \
    "mov sp, x29\n"                    \
    "ldp x29, x30, [sp], 16\n"         \
    ".cfi_def_cfa sp, 0\n"             \
    "ret\n"

#else
#error "CUDA runs on x86-64 and AArch64"
#endif

#define LAUNCHCHECK_ASSEMBLY(label, body)                   \
    asm(".pushsection .text\n"                              \
        ".balign 16\n"                                      \
        ".globl " label "\n"                                \
        ".type " label ", %function\n"                      \
        label ":\n"                                         \
        ".cfi_startproc\n" body ".cfi_endproc\n"            \
        ".size " label ", . - " label "\n"                  \
        ".popsection\n");

// Defines a function, and exports it as `symbol` of a version that is not the default one. See exports.map.
#define LAUNCHCHECK_EXPORT(label, symbol, version, body) \
    LAUNCHCHECK_ASSEMBLY(label, body ".symver " label ", " symbol "@" version "\n")

// The same for a function of this file, which then needs no jump. It is a statement, for a function that is never called.
#define LAUNCHCHECK_EXPORT_ALIAS(label, symbol, version, function)                                   \
    asm(".globl " label "\n.set " label ", %c0\n.symver " label ", " symbol "@" version "\n" \
        : : LAUNCHCHECK_SYMBOL_CONSTRAINT(function))

// clang-format on
