#include "errors/other_codes.h"

#include <algorithm>
#include <array>

#include "model/text.h"

namespace launchcheck {
namespace {

struct StatusLibrary {
    std::string_view name;
    std::string_view prefix;
    std::string_view numbers;  // Each status's number and the rest of its name.
    std::string_view how_to_log;
};

constexpr auto libraries = std::to_array<StatusLibrary>({
    {"cuBLAS", "CUBLAS_STATUS_",
     "1 NOT_INITIALIZED 3 ALLOC_FAILED 7 INVALID_VALUE 8 ARCH_MISMATCH 11 MAPPING_ERROR 13 EXECUTION_FAILED "
     "14 INTERNAL_ERROR 15 NOT_SUPPORTED",
     "CUBLAS_LOGINFO_DBG=1 CUBLAS_LOGDEST_DBG=stderr PROGRAM"},
    // cuDNN 9 counts from 1000, so its numbers do not clash with the older ones.
    {"cuDNN", "CUDNN_STATUS_",
     "1 NOT_INITIALIZED 2 ALLOC_FAILED 3 BAD_PARAM 4 INTERNAL_ERROR 5 INVALID_VALUE 6 ARCH_MISMATCH 7 MAPPING_ERROR "
     "8 EXECUTION_FAILED 9 NOT_SUPPORTED 11 RUNTIME_PREREQUISITE_MISSING 14 VERSION_MISMATCH 1001 NOT_INITIALIZED "
     "1002 SUBLIBRARY_VERSION_MISMATCH 1008 SUBLIBRARY_LOADING_FAILED 2000 BAD_PARAM 3000 NOT_SUPPORTED "
     "3007 NOT_SUPPORTED_ARCH_MISMATCH 4000 INTERNAL_ERROR 4003 INTERNAL_ERROR_HOST_ALLOCATION_FAILED "
     "4004 INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED 5000 EXECUTION_FAILED 5001 EXECUTION_FAILED_CUDA_DRIVER "
     "5002 EXECUTION_FAILED_CUBLAS 5003 EXECUTION_FAILED_CUDART",
     "CUDNN_LOGLEVEL_DBG=2 CUDNN_LOGDEST_DBG=stderr PROGRAM"},
    {"cuSPARSE", "CUSPARSE_STATUS_",
     "1 NOT_INITIALIZED 2 ALLOC_FAILED 3 INVALID_VALUE 4 ARCH_MISMATCH 5 MAPPING_ERROR 6 EXECUTION_FAILED "
     "7 INTERNAL_ERROR 8 MATRIX_TYPE_NOT_SUPPORTED 9 ZERO_PIVOT 10 NOT_SUPPORTED 11 INSUFFICIENT_RESOURCES",
     "CUSPARSE_LOG_LEVEL=1 PROGRAM"},
    {"cuSOLVER", "CUSOLVER_STATUS_",
     "1 NOT_INITIALIZED 2 ALLOC_FAILED 3 INVALID_VALUE 4 ARCH_MISMATCH 5 MAPPING_ERROR 6 EXECUTION_FAILED "
     "7 INTERNAL_ERROR 8 MATRIX_TYPE_NOT_SUPPORTED 9 NOT_SUPPORTED 10 ZERO_PIVOT 31 INVALID_WORKSPACE",
     "CUSOLVERDN_LOG_LEVEL=1 PROGRAM"},
    {"cuFFT", "CUFFT_",
     "1 INVALID_PLAN 2 ALLOC_FAILED 3 INVALID_TYPE 4 INVALID_VALUE 5 INTERNAL_ERROR 6 EXEC_FAILED 7 SETUP_FAILED "
     "8 INVALID_SIZE 9 UNALIGNED_DATA 11 INVALID_DEVICE 13 NO_WORKSPACE 14 NOT_IMPLEMENTED 16 NOT_SUPPORTED "
     "17 MISSING_DEPENDENCY 18 NVRTC_FAILURE 19 NVJITLINK_FAILURE"},
    {"NCCL", "nccl",
     "1 UnhandledCudaError 2 SystemError 3 InternalError 4 InvalidArgument 5 InvalidUsage 6 RemoteError",
     "NCCL_DEBUG=INFO PROGRAM"},
});

struct StatusMeaning {
    std::string_view endings;  // The libraries share most of their statuses.
    std::string_view text;
    bool may_follow_fault = false;
    std::string_view nccl_text;
};

// cuDNN 9 adds details to a name, as in BAD_PARAM_NULL_POINTER. The first row that fits counts.
constexpr auto meanings = std::to_array<StatusMeaning>({
    {"NOT_INITIALIZED SETUP_FAILED",
     "The library could not start, or was given no handle. Starting needs free GPU memory and a working driver.", true},
    {"ALLOC_FAILED INTERNAL_ERROR_HOST_ALLOCATION_FAILED INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
     "The library could not allocate memory. It cannot use what a framework's pool holds.", true},
    {"ARCH_MISMATCH NOT_SUPPORTED_ARCH_MISMATCH",
     "This GPU lacks a feature that the call needs, such as its data type."},
    {"VERSION_MISMATCH SUBLIBRARY_VERSION_MISMATCH",
     "Parts of different versions of the library were loaded. Look for a second copy on LD_LIBRARY_PATH."},
    {"RUNTIME_PREREQUISITE_MISSING SUBLIBRARY_LOADING_FAILED MISSING_DEPENDENCY NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE "
     "NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING",
     "Another library that it needs could not be loaded."},
    {"INVALID_VALUE BAD_PARAM INVALID_TYPE InvalidArgument",
     "An argument is invalid, such as a null pointer, a negative size, or shapes that do not match.", false,
     "invalid argument (run with nccl_debug"},
    {"NOT_SUPPORTED NOT_IMPLEMENTED MATRIX_TYPE_NOT_SUPPORTED",
     "The library has no code for this combination of data types, sizes, strides and alignment."},
    {"EXECUTION_FAILED EXEC_FAILED", "A kernel of the library could not be launched, or failed.", true},
    {"MAPPING_ERROR", "The library could not access GPU memory.", true},
    {"INTERNAL_ERROR InternalError", "A step inside the library failed.", true, "internal error"},
    {"ZERO_PIVOT", "The matrix has a zero on its diagonal, or lacks an entry there."},
    {"INSUFFICIENT_RESOURCES", "The problem is too large for the algorithm's memory, or for its 32-bit indices."},
    {"INVALID_WORKSPACE NO_WORKSPACE", "The workspace is missing or too small."},
    {"INVALID_PLAN", "The plan was never made, or was destroyed."},
    {"INVALID_SIZE", "The transform has a size that is not supported, such as 0."},
    {"UNALIGNED_DATA", "A pointer is not aligned to its data type."},
    {"INVALID_DEVICE", "The plan was made on another GPU than the one that runs it."},
    {"NVRTC_FAILURE NVJITLINK_FAILURE", "The library could not compile or link a kernel at run time."},
    {"UnhandledCudaError", "A call to CUDA failed inside NCCL, often for lack of GPU memory.", true,
     "unhandled cuda error"},
    {"SystemError",
     "A system call failed, as for a socket or shared memory. In a container, /dev/shm may be too small.", false,
     "unhandled system error"},
    {"InvalidUsage", "NCCL was used wrongly. Often two ranks use the same GPU.", false, "invalid usage"},
    {"RemoteError", "Another rank has exited, or the network failed. Read the log of the rank that ended first.", false,
     "remote process exited"},
});

std::optional<ExplainedMessage> status_of(const StatusLibrary& library, std::string_view ending) {
    const auto lower = lower_case(ending) + '_';
    for (const auto& meaning : meanings) {
        for (const auto known : split(meaning.endings, ' ')) {
            if (!lower.starts_with(lower_case(known) + '_')) continue;
            const auto next = meaning.may_follow_fault ? "launchcheck run PROGRAM" : library.how_to_log;
            const auto name = format("{}{}{}", library.prefix, known, ending.substr(known.size()));
            return ExplainedMessage{library.name, name, meaning.text, next, meaning.may_follow_fault};
        }
    }
    return std::nullopt;
}

enum class Blame : std::uint8_t { program, machine, other_event };

struct Xid {
    int number;
    Blame blame;
    std::string_view meaning;
};

constexpr auto xids = std::to_array<Xid>({
    {13, Blame::program,
     "A kernel raised an exception, such as for an address out of range or an illegal instruction."},
    {31, Blame::program, "The GPU accessed an address that is not mapped, or that it may not access in that way."},
    {32, Blame::machine, "The commands that the driver sent to the GPU were corrupted, usually on the PCIe bus."},
    {43, Blame::program, "The GPU stopped a program's work after a fault. The GPU itself is still healthy."},
    {45, Blame::other_event, "The driver cleaned up after a program that was killed, or after an earlier Xid."},
    {48, Blame::machine, "GPU memory had an error that ECC could not correct. Reset the GPU."},
    {62, Blame::machine, "A microcontroller in the GPU halted. Reset the GPU."},
    {63, Blame::machine, "The GPU marked bad memory to be replaced. That takes effect at its next reset."},
    {64, Blame::machine, "The GPU could not replace bad memory. Reset it, and have it repaired if this comes again."},
    {74, Blame::machine, "An NVLink connection failed."},
    {79, Blame::machine,
     "The GPU no longer answers on the PCIe bus. Restart the machine, and check its power and cooling."},
    {92, Blame::machine, "GPU memory has many errors that ECC corrects. It may be failing."},
    {94, Blame::machine, "An ECC error hit one program, which must be started again. Others can go on."},
    {95, Blame::machine, "An ECC error hit every program on the GPU. Reset the GPU."},
    {119, Blame::machine, "The GPU's firmware did not answer the driver in time. Reset the GPU."},
    {120, Blame::machine, "The GPU's firmware failed. Reset the GPU."},
    {140, Blame::machine, "GPU memory had an ECC error from which the driver could not recover. Reset the GPU."},
    {154, Blame::other_event, "The driver says which recovery another Xid needs, such as a reset or a restart."},
});

}  // namespace

std::optional<ExplainedMessage> status_named(std::string_view name) {
    const auto lower = lower_case(name);
    for (const auto& library : libraries) {
        if (lower.starts_with(lower_case(library.prefix)))
            return status_of(library, name.substr(library.prefix.size()));
    }
    return std::nullopt;
}

std::optional<ExplainedMessage> status_numbered(std::string_view word, int number) {
    const auto lower = lower_case(word);
    for (const auto& library : libraries) {
        const auto name = lower_case(library.name);
        // cuBLASMp and its kin number their statuses in another way, and cudnn_enabled is no function.
        if (!lower.starts_with(name) || lower.starts_with(name + "mp") || lower.starts_with(name + "_")) continue;
        const auto words = split(library.numbers, ' ');
        const auto found = std::ranges::find(words, std::to_string(number));
        if (found != words.end()) return status_of(library, found[1]);
    }
    return std::nullopt;
}

std::optional<ExplainedMessage> status_by_text(std::string_view lower_case_line) {
    if (!contains_any(lower_case_line, {"nccl"})) return std::nullopt;
    for (const auto& meaning : meanings) {
        if (!meaning.nccl_text.empty() && contains_any(lower_case_line, {meaning.nccl_text}))
            return status_of(libraries.back(), split(meaning.endings, ' ').back());
    }
    return std::nullopt;
}

ExplainedMessage explained_xid(int number) {
    ExplainedMessage message{"the driver", format("Xid {}", number),
                             "launchcheck does not know this event. NVIDIA's Xid catalog lists all of them."};
    const auto* xid = std::ranges::find(xids, number, &Xid::number);
    if (xid == xids.end()) return message;
    message.meaning = xid->meaning;
    if (xid->blame == Blame::program) {
        message.is_fault = true;
        message.notes.emplace_back("This is usually a bug in the program, and seldom in the hardware.");
        message.next_command = "launchcheck run PROGRAM";
    } else if (xid->blame == Blame::machine) {
        message.notes.emplace_back("This points to the hardware or the driver, not to the program.");
        message.next_command = "nvidia-smi --query";
    }
    return message;
}

}  // namespace launchcheck
