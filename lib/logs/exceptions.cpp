#include "logs/exceptions.h"

#include "model/text.h"

namespace launchcheck {
namespace {

struct GpuException {
    int number;  // Of cuda-gdb's signal. The debugger's API, and so a core dump, has 17 and 18 the other way round.
    std::string_view name;
    std::string_view meaning;
    std::optional<int> error;  // Nothing where we do not know it.
};

constexpr std::string_view bad_address = "A thread accessed global memory that is not mapped.";
constexpr std::string_view bad_alignment = "A thread accessed an address that is not a multiple of the access's size.";
constexpr std::string_view full_stack =
    "A thread's stack overflowed, as in a deep recursion. cudaLimitStackSize sets the stack's size.";
constexpr std::string_view full_hardware_stack = "Calls or divergent branches were nested too deeply for the GPU.";
constexpr std::string_view block_gone =
    "A thread accessed a block of its cluster that had not started, or had exited. Synchronise the cluster before the "
    "first such access, and after the last.";
constexpr std::string_view bad_jump = "A thread jumped to where there is no code, as through a bad function pointer.";
constexpr std::string_view bad_code = "The machine code is damaged, or a thread jumped into data.";

// Those of cuda-gdb 13.2, and the six that only older versions have.
constexpr auto gpu_exceptions = std::to_array<GpuException>({
    {0, "Device Unknown Exception", "A kernel faulted, and the debugger cannot tell how."},
    {1, "Lane Illegal Address", bad_address, error::illegal_address},
    {2, "Lane User Stack Overflow", full_stack},
    {3, "Device Hardware Stack Overflow", full_hardware_stack, error::stack_error},
    {4, "Warp Illegal Instruction", "A thread ran an instruction that is not valid.", error::illegal_instruction},
    {5, "Warp Out of range Address", "A thread accessed shared or local memory past its end.", error::illegal_address},
    {6, "Warp Misaligned Address", bad_alignment, error::misaligned_address},
    {7, "Warp Invalid Address Space", "A thread used an instruction on a kind of memory that it does not work on.",
     error::invalid_address_space},
    {8, "Warp Invalid PC", bad_jump, error::invalid_pc},
    {9, "Warp Hardware Stack Overflow", full_hardware_stack, error::stack_error},
    {10, "Device Illegal Address", bad_address, error::illegal_address},
    {11, "Lane Misaligned Address", bad_alignment, error::misaligned_address},
    {12, "Warp Assert", "An assert failed in a kernel.", error::assertion},
    {13, "Lane Syscall Error", "A call to the device's runtime failed, such as a free of a bad pointer in a kernel."},
    {14, "Warp Illegal Address", bad_address, error::illegal_address},
    {15, "Invalid Managed Memory Access", "The host touched managed memory while the GPU held it. Synchronise first."},
    {16, "Non-migratable System-scoped Atomic Access",
     "An atomic for the whole system was used on memory that cannot move to the GPU."},
    {17, "Cluster target block not present", block_gone},
    {18, "Cluster out of range address", "A thread accessed another block's shared memory past its end."},
    {19, "Warp Stack Canary", "A thread's stack was overwritten, as by a write past a local array."},
    {20, "Warp Tensor Memory Access Check", "A warp accessed tensor memory that it may not use."},
    {21, "Warp Tensor Memory Leak", "A kernel ended without freeing all of its tensor memory."},
    {22, "Warp Call Requires Newer Driver", "A kernel made a call that this driver is too old for."},
    {23, "Warp Misaligned PC", bad_jump, error::invalid_pc},
    {24, "Warp PC Overflow", bad_jump, error::invalid_pc},
    {25, "Warp Misaligned Register", bad_code},
    {26, "Warp Illegal Instruction Encoding", bad_code, error::illegal_instruction},
    {27, "Warp Illegal Instruction Parameter", "An instruction was given an operand that it refuses.",
     error::illegal_instruction},
    {28, "Warp Out of Range Register", "A thread used a register that it does not have, as after a wrong setmaxnreg."},
    {29, "Warp Illegal Constant Address Access", "A thread read past the end of constant memory or of the arguments."},
    {30, "Warp MMU Fault", bad_address, error::illegal_address},
    {31, "Warp Barrier Arrival Mismatch", "More threads arrived at an mbarrier than it expects, or it was locked."},
    {32, "Warp Shared Memory Issue", "An access within a cluster met a memory error that could not be corrected."},
    {33, "Warp API Stack Error", "A thread went over the limit of its call stack."},
    {34, "Warp Block Not Present", block_gone},
    {35, "Warp User Stack Overflow", full_stack},
});

// In lower case, with a space before and after each word, since versions differ in their hyphens.
std::string spaced_words(std::string_view text) {
    std::string spaced = " ";
    for (const auto word : words_of(text)) spaced.append(word).append(" ");
    return lower_case(spaced);
}

// Each name as spaced words, with its row.
const auto& exception_names() {
    static const auto names = [] {
        std::vector<std::pair<std::string, const GpuException*>> all;
        all.reserve(gpu_exceptions.size());
        for (const auto& each : gpu_exceptions) all.emplace_back(spaced_words(each.name), &each);
        return all;
    }();
    return names;
}

// "received signal CUDA_EXCEPTION_14", "CUDA Exception: Warp Illegal Address" or "========= Warp illegal address".
const GpuException* exception_in(const LogLine& line) {
    const GpuException* found = nullptr;
    if (const auto rest = after(line.lower(), {"cuda_exception_"})) {
        found = std::ranges::find(gpu_exceptions, whole_number<int>(first_word(*rest)), &GpuException::number);
        return found == gpu_exceptions.end() ? nullptr : found;
    }
    const auto words = spaced_words(after(line.lower(), {"cuda exception", "========= ", "cuda "}).value_or(""));
    for (const auto& [name, each] : exception_names()) {
        if (words.starts_with(name) && (!found || each->name.size() > found->name.size())) found = each;
    }
    return found;
}

}  // namespace

Recogniser exception_recogniser() {
    std::string pattern = "cuda_exception_";
    for (const auto& each : gpu_exceptions) pattern += format("|{}", each.name);
    return {pattern, [](const LogLine& line, LineContents& contents) {
                const auto* exception = contents.message ? nullptr : exception_in(line);
                if (!exception) return;
                contents.message = {{.source = "the GPU",
                                     .name = format("CUDA_EXCEPTION_{}, {}", exception->number, exception->name),
                                     .meaning = exception->meaning,
                                     .next_command = exception->error ? "" : "launchcheck run PROGRAM",
                                     .is_fault = true}};
                if (exception->error && contents.errors.empty()) contents.errors = {{find_error(*exception->error)}};
            }};
}

}  // namespace launchcheck
