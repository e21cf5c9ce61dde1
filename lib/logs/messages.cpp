#include "logs/messages.h"

#include <cctype>

#include "logs/pattern_search.h"
#include "model/text.h"

namespace launchcheck {
namespace {

struct StatusLibrary {
    std::string_view name;
    std::string_view prefix;
    std::string_view numbers;  // Each status's number and the rest of its name.
    std::string_view how_to_log;
    bool runs_kernels = true;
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
    {"cuRAND", "CURAND_STATUS_",
     "100 VERSION_MISMATCH 101 NOT_INITIALIZED 102 ALLOCATION_FAILED 103 TYPE_ERROR 104 OUT_OF_RANGE "
     "105 LENGTH_NOT_MULTIPLE 106 DOUBLE_PRECISION_REQUIRED 201 LAUNCH_FAILURE 202 PREEXISTING_FAILURE "
     "203 INITIALIZATION_FAILED 204 ARCH_MISMATCH 999 INTERNAL_ERROR"},
    {"NVRTC", "NVRTC_ERROR_",
     "1 OUT_OF_MEMORY 2 PROGRAM_CREATION_FAILURE 3 INVALID_INPUT 4 INVALID_PROGRAM 5 INVALID_OPTION 6 COMPILATION "
     "7 BUILTIN_OPERATION_FAILURE 8 NO_NAME_EXPRESSIONS_AFTER_COMPILATION 9 NO_LOWERED_NAMES_BEFORE_COMPILATION "
     "10 NAME_EXPRESSION_NOT_VALID 11 INTERNAL_ERROR 12 TIME_FILE_WRITE_FAILED 13 NO_PCH_CREATE_ATTEMPTED "
     "14 PCH_CREATE_HEAP_EXHAUSTED 15 PCH_CREATE 16 CANCELLED 17 TIME_TRACE_FILE_WRITE_FAILED",
     "", false},
    {"NCCL", "nccl",
     "1 UnhandledCudaError 2 SystemError 3 InternalError 4 InvalidArgument 5 InvalidUsage 6 RemoteError 8 Timeout",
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
    {"NOT_INITIALIZED SETUP_FAILED INITIALIZATION_FAILED",
     "The library could not start, or was given no handle. Starting needs free GPU memory and a working driver.", true},
    {"ALLOC_FAILED ALLOCATION_FAILED INTERNAL_ERROR_HOST_ALLOCATION_FAILED INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
     "The library could not allocate memory. It cannot use what a framework's pool holds.", true},
    {"ARCH_MISMATCH NOT_SUPPORTED_ARCH_MISMATCH DOUBLE_PRECISION_REQUIRED",
     "This GPU lacks a feature that the call needs, such as its data type."},
    {"VERSION_MISMATCH SUBLIBRARY_VERSION_MISMATCH",
     "Parts of different versions of the library were loaded. Look for a second copy on LD_LIBRARY_PATH."},
    {"RUNTIME_PREREQUISITE_MISSING SUBLIBRARY_LOADING_FAILED MISSING_DEPENDENCY NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE "
     "NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING",
     "Another library that it needs could not be loaded."},
    {"INVALID_VALUE BAD_PARAM INVALID_TYPE OUT_OF_RANGE INVALID_INPUT InvalidArgument",
     "An argument is invalid, such as a null pointer, a negative size, or shapes that do not match.", false,
     "invalid argument (run with nccl_debug"},
    {"NOT_SUPPORTED NOT_IMPLEMENTED MATRIX_TYPE_NOT_SUPPORTED",
     "The library has no code for this combination of data types, sizes, strides and alignment."},
    {"EXECUTION_FAILED EXEC_FAILED LAUNCH_FAILURE", "A kernel of the library could not be launched, or failed.", true},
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
    {"TYPE_ERROR",
     "The generator is of the wrong kind for this call, as a pseudorandom one is for a call on dimensions."},
    {"LENGTH_NOT_MULTIPLE",
     "The count must be a multiple of a quasirandom generator's dimensions. For a pseudorandom generator's normal "
     "distribution, it must be even."},
    {"PREEXISTING_FAILURE", "An earlier call to CUDA had failed, and its error was still pending.", true},
    {"OUT_OF_MEMORY", "The compiler ran out of the host's memory."},
    {"PROGRAM_CREATION_FAILURE INVALID_PROGRAM", "The program could not be created, or its handle is not valid."},
    {"INVALID_OPTION", "An option is unknown, or has a value that this version lacks, such as a newer architecture."},
    {"COMPILATION", "The source did not compile. The compiler's log, from nvrtcGetProgramLog, says why."},
    {"BUILTIN_OPERATION_FAILURE",
     "NVRTC could not load libnvrtc-builtins. That library must be of NVRTC's own version."},
    {"NO_NAME_EXPRESSIONS_AFTER_COMPILATION NO_LOWERED_NAMES_BEFORE_COMPILATION NAME_EXPRESSION_NOT_VALID",
     "Add a name with nvrtcAddNameExpression before compiling. Ask for it after compiling, spelled in the same way."},
    {"TIME_FILE_WRITE_FAILED TIME_TRACE_FILE_WRITE_FAILED",
     "The file for the compiler's timings could not be written."},
    {"NO_PCH_CREATE_ATTEMPTED PCH_CREATE",
     "No precompiled header was made: it was not asked for, its heap was too small, or making it failed."},
    {"CANCELLED", "The program's own callback cancelled the compilation."},
    {"Timeout", "An operation did not end in time. Another rank may have died or be slow, or the network has failed."},
    {"UnhandledCudaError", "A call to CUDA failed inside NCCL, often for lack of GPU memory.", true,
     "unhandled cuda error"},
    {"SystemError",
     "A system call failed, as for a socket or shared memory. In a container, /dev/shm may be too small.", false,
     "unhandled system error"},
    {"InvalidUsage", "NCCL was used wrongly. Often two ranks use the same GPU.", false, "invalid usage"},
    {"RemoteError", "Another rank has exited, or the network failed. Read the log of the rank that ended first.", false,
     "remote process exited"},
});

bool starts_with_in_any_case(std::string_view text, std::string_view start) {
    const auto is_same = [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); };
    return std::ranges::equal(text.substr(0, start.size()), start, is_same);
}

// Each of the meanings' endings, with its row.
const auto& status_endings() {
    static const auto endings = [] {
        std::vector<std::pair<std::string_view, const StatusMeaning*>> all;
        for (const auto& meaning : meanings) {
            for (const auto ending : split(meaning.endings, ' ')) all.emplace_back(ending, &meaning);
        }
        return all;
    }();
    return endings;
}

std::optional<ExplainedMessage> status_of(const StatusLibrary& library, std::string_view ending) {
    for (const auto& [known, meaning] : status_endings()) {
        const bool may_fit =
            ending.size() == known.size() || (ending.size() > known.size() && ending[known.size()] == '_');
        if (!may_fit || !starts_with_in_any_case(ending, known)) continue;
        const bool may_follow_fault = meaning->may_follow_fault && library.runs_kernels;
        const auto next = may_follow_fault ? "launchcheck run PROGRAM" : library.how_to_log;
        const auto name = format("{}{}{}", library.prefix, known, ending.substr(known.size()));
        return ExplainedMessage{library.name, name, meaning->text, next, may_follow_fault};
    }
    return std::nullopt;
}

enum class Blame : std::uint8_t { program, machine, other_event, unclear };

struct Xid {
    int number;
    Blame blame;
    std::string_view meaning;
};

constexpr auto xids = std::to_array<Xid>({
    {8, Blame::program, "The driver's watchdog stopped a kernel that ran for too long, or hung."},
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
    {109, Blame::unclear,
     "The GPU could not switch from one context to another in time. A kernel may hang, or the driver or the GPU has "
     "failed. Reset the GPU if this comes again."},
    {119, Blame::machine, "The GPU's firmware did not answer the driver in time. Reset the GPU."},
    {120, Blame::machine, "The GPU's firmware failed. Reset the GPU."},
    {140, Blame::machine, "GPU memory had an ECC error from which the driver could not recover. Reset the GPU."},
    {154, Blame::other_event, "The driver says which recovery another Xid needs, such as a reset or a restart."},
});

// Such as CUBLAS_STATUS_NOT_SUPPORTED or ncclSystemError, in any letter case.
std::optional<ExplainedMessage> status_named(const LogLine& line) {
    for (const auto word : words_of(line.text())) {
        // Programs also have a setting of this name, as in "ncclTimeout: 600".
        const auto rest = line.text().substr(word.end() - line.text().begin());
        if (starts_with_in_any_case(word, "ncclTimeout") && rest.find_first_of("=:") < 3) continue;
        for (const auto& library : libraries) {
            if (!starts_with_in_any_case(word, library.prefix)) continue;
            if (auto status = status_of(library, word.substr(library.prefix.size()))) return status;
        }
    }
    return std::nullopt;
}

// `word` is a library's name, or that of one of its functions.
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

// NCCL's own text for a status, anywhere in a line.
std::optional<ExplainedMessage> status_by_text(const LogLine& line) {
    if (!contains_any(line.lower(), {"nccl"})) return std::nullopt;
    for (const auto& meaning : meanings) {
        if (!meaning.nccl_text.empty() && contains_any(line.lower(), {meaning.nccl_text}))
            return status_of(libraries.back(), split(meaning.endings, ' ').back());
    }
    return std::nullopt;
}

// An event that the driver writes to the kernel's log. One that is not in the table gets a pointer to NVIDIA's catalog.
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

// The digits and dots that follow `label`, without a full stop at their end.
std::string_view value_after(std::string_view line, std::string_view label) {
    const auto rest = trimmed(after(line, {label}).value_or(""));
    const auto value = rest.substr(0, rest.find_first_not_of("0123456789."));
    return value.substr(0, value.find_last_not_of('.') + 1);
}

constexpr std::array<std::string_view, 5> units{"bytes", "KiB", "MiB", "GiB", "TiB"};

// Of the "2.00 gib" or "16gib" that the text begins with.
std::optional<double> bytes_at(std::string_view size) {
    double value = 0;
    const auto [end, error] = std::from_chars(size.begin(), size.end(), value, std::chars_format::fixed);
    if (error != std::errc{} || !(value >= 0)) return std::nullopt;
    for (const auto unit : units) {
        if (trimmed({end, size.end()}).starts_with(lower_case(unit))) return value;
        value *= 1024;
    }
    return std::nullopt;
}

std::optional<double> bytes_after(std::string_view line, std::string_view label) {
    return bytes_at(after(line, {label}).value_or(""));
}

// The two words before the first of `labels` that the line has.
std::optional<double> bytes_before(std::string_view line, std::initializer_list<std::string_view> labels) {
    for (const auto label : labels) {
        const auto at = line.find(label);
        const auto gap = at == 0 || at == std::string_view::npos ? 0 : line.rfind(' ', at - 1);
        if (gap != 0 && gap != std::string_view::npos) return bytes_at(line.substr(line.rfind(' ', gap - 1) + 1));
    }
    return std::nullopt;
}

std::string size_text(double bytes) {
    std::size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
    return format("{:.{}f} {}", bytes, unit == 0 ? 0 : 2, units.at(unit));
}

// PyTorch 2.1 changed the wording, and spelled "capacty".
MessageNotes pytorch_memory(std::string_view line) {
    const auto wanted = bytes_after(line, "tried to allocate ");
    const auto newer_total = bytes_after(line, "ty of ");
    const auto total = newer_total ? newer_total : bytes_before(line, {" total capacity"});
    const auto free = bytes_before(line, {" is free", " free;"});
    const auto tensors = bytes_before(line, {" is allocated by pytorch", " already allocated"});
    const auto reserved = bytes_before(line, {" is reserved by pytorch", " reserved in total"});
    if (!wanted || !total) return {};
    if (*wanted > *total) {
        return {format("That one tensor of {} is larger than the whole GPU, which has {}. Check its shape.",
                       size_text(*wanted), size_text(*total))};
    }
    if (!free || !tensors || !reserved) return {};
    MessageNotes notes{format("It wanted {}, and {} of {} was free. Tensors hold {}.", size_text(*wanted),
                              size_text(*free), size_text(*total), size_text(*tensors))};
    const auto unused = newer_total ? *reserved : *reserved - *tensors;
    // A process needs some memory outside the pool, and any pool has some gaps.
    if (const auto outside = *total - *free - *tensors - unused; outside >= std::max(*wanted, *total / 4)) {
        notes.push_back(format("{} is in use outside this process's pool. nvidia-smi shows which processes hold it.",
                               size_text(outside)));
    }
    if (unused >= std::max(*wanted - *free, *total / 20)) {
        notes.push_back(
            format("Its pool has {} unused, but in pieces that are too small. Try "
                   "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
                   size_text(unused)));
    }
    if (notes.size() == 1 && *wanted > *free)
        notes.emplace_back("Use a smaller batch or data type, or keep fewer tensors alive.");
    return notes;
}

MessageNotes xla_memory(std::string_view line) {
    const auto wanted = bytes_after(line, "trying to allocate ");
    return wanted ? MessageNotes{format("It wanted {} in one piece.", size_text(*wanted))} : MessageNotes{};
}

MessageNotes driver_version(std::string_view line) {
    const auto version = whole_number<int>(value_after(line, "found version"));
    return version ? MessageNotes{format("The driver is for CUDA {}.", cuda_version_name(*version))} : MessageNotes{};
}

MessageNotes toolkit_for_architecture(std::string_view line) {
    struct Architectures {
        int from;
        int to;
        std::string_view toolkits;
    };
    constexpr auto ranges = std::to_array<Architectures>({{35, 37, "11 or older"},
                                                          {50, 72, "12 or older"},
                                                          {75, 75, "10.0 or later"},
                                                          {80, 80, "11.0 or later"},
                                                          {86, 86, "11.1 or later"},
                                                          {89, 90, "11.8 or later"},
                                                          {100, 100, "12.8 or later"},
                                                          {103, 103, "12.9 or later"},
                                                          {110, 110, "13.0 or later"},
                                                          {120, 120, "12.8 or later"},
                                                          {121, 121, "12.9 or later"}});
    for (const auto* label : {"capability sm_", "'compute_", "'sm_"}) {
        const auto number = whole_number<int>(value_after(line, label));
        for (const auto& [from, to, toolkits] : ranges) {
            if (number >= from && number <= to) return {format("Code for sm_{} needs CUDA {}.", *number, toolkits)};
        }
    }
    return {};
}

MessageNotes cudnn_versions(std::string_view line) {
    const auto loaded = value_after(line, "library:");
    const auto built = value_after(line, "compiled with:");
    if (loaded.empty() || built.empty()) return {};
    return {format("Version {} was loaded. It needs {}, or a later one of the same major version.", loaded, built)};
}

MessageNotes collective_timeout(std::string_view line) {
    const auto number = whole_number<std::uint64_t>(value_after(line, "seqnum="));
    const auto limit = whole_number<std::uint64_t>(value_after(line, "timeout(ms)="));
    if (!number || !limit) return {};
    return {
        format("This rank waited {} s in operation number {}. A rank that does not report that number is the one to "
               "look at.",
               *limit / 1000, *number)};
}

MessageNotes failed_assertion(std::string_view line) {
    const auto condition = line.substr(line.find("assertion"));
    if (contains_any(condition, {"n_classes"}))
        return {"A class label is negative, or is not below the number of classes."};
    if (contains_any(condition, {"srcindex <", "index out of", "ind >=0", "out of bounds"}))
        return {"An index is out of range, as when a token's id is not below the size of its embedding."};
    return {};
}

// The number that the text begins with, which may be hexadecimal or have commas.
std::optional<std::uint64_t> number_in(std::string_view text) {
    return decimal_or_hexadecimal<std::uint64_t>(replaced(text.substr(0, text.find(' ')), ",", ""));
}

// "and is 8 bytes after the nearest allocation at 0x7f00 of size 400 bytes"
MessageNotes distance_to_allocation(std::string_view line) {
    constexpr std::uint64_t near = 4096;    // A block of 1024 threads overruns an array of floats by no more.
    constexpr std::uint64_t far = 1 << 20;  // The padding of a small buffer's tiles or rows stays below this.
    const auto distance = number_in(after(line, {"and is "}).value_or(""));
    if (!distance) return {};
    const auto size = number_in(after(after(line, {"nearest allocation"}).value_or(""), {"of size "}).value_or(""));
    const bool is_before = contains_any(line, {"bytes before"});
    const auto* cause = "Look for a wrong size or stride.";
    if (*distance > std::max(far, size.value_or(0))) {
        cause =
            "That is no off-by-one. The index is negative, has wrapped or is garbage, or the pointer is null, freed or "
            "the host's.";
    } else if (is_before) {
        cause = "Look for an index below 0, as from i - 1 or a padding value of -1.";
    } else if (*distance <= near) {
        cause = "Look for an off-by-one, or a last block with no bounds check.";
    }
    return {format("An address was {} {} the nearest allocation. {}", size_text(static_cast<double>(*distance)),
                   is_before ? "before" : "past the end of", cause)};
}

// "uses too much shared data (0x13880 bytes, 0xc000 max)"
MessageNotes bytes_over_limit(std::string_view line) {
    const auto numbers = after(line, {" data (", " space ("}).value_or("");
    const auto used = number_in(numbers);
    const auto limit = number_in(after(numbers, {", "}).value_or(""));
    return used && limit ? MessageNotes{format("It has {} bytes, and the limit is {}.", *used, *limit)}
                         : MessageNotes{};
}

// CUTLASS prints the driver's result after the message, and TileLang the descriptor's name.
MessageNotes descriptor_result(std::string_view line) {
    if (!is_fatal({whole_number<int>(value_after(line, "tma descriptor")).value_or(0)})) return {};
    return {"That number is the fault of an earlier kernel, so this descriptor may be right. Mend the fault first."};
}

struct Wording {
    std::string_view source;
    std::string_view name;
    std::string_view pattern;  // In lower case, and written as for a PatternSearch.
    std::string_view meaning;
    std::string_view next_command;
    MessageNotes (*notes)(std::string_view line) = nullptr;  // The line may lack the numbers that they need.
    bool is_fault = false;
    bool is_detail = false;
};

constexpr std::string_view run_it = "launchcheck run PROGRAM";
constexpr std::string_view sanitizer = "compute-sanitizer";
constexpr std::string_view outside_allocations =
    "A thread accessed global memory outside every allocation, or at a misaligned address.";
constexpr std::string_view misaligned =
    "An address is not a multiple of the size of its access, as after a cast to a wider type such as float4.";
constexpr std::string_view ask_pytorch =
    "python -c 'import torch; print(torch.version.cuda, torch.cuda.get_arch_list())'";

constexpr auto wordings = std::to_array<Wording>({
    {"PyTorch", "out of memory", "out of memory. tried to allocate", "PyTorch found no room for a tensor on the GPU.",
     "", pytorch_memory},
    {"PyTorch", "driver too old", "nvidia driver on your system is too old",
     "This build of PyTorch is for a newer CUDA than the driver has. Update the driver, or install a build for its "
     "CUDA.",
     ask_pytorch, driver_version},
    {"PyTorch", "no driver", "found no nvidia driver",
     "No driver was found. A container gets it only if it is started with its GPUs, as by docker run --gpus all.",
     "launchcheck"},
    {"PyTorch", "no GPU", "no cuda gpus are available",
     "The driver shows no GPU to this process. CUDA_VISIBLE_DEVICES may hide them all.", "launchcheck"},
    {"PyTorch", "built without CUDA", "torch not compiled with cuda enabled",
     "This build of PyTorch is for the CPU only. Install one for CUDA.", ask_pytorch},
    {"PyTorch", "not built for this GPU",
     "is not compatible with the current pytorch install|does not include kernels for this gpu|"
     "no published pytorch cuda builds for release",
     "This build of PyTorch has no machine code for the GPU. Install a build that has it.", ask_pytorch,
     toolkit_for_architecture},
    {"PyTorch", "toolkit mismatch", "detected cuda version*mismatches the version that was used to compile",
     "An extension must be built by an nvcc of PyTorch's own major version of CUDA. Set CUDA_HOME to such a toolkit.",
     ask_pytorch},
    {"PyTorch", "forked process", "cannot re-initialize cuda in forked subprocess",
     "The process was forked after its parent had used CUDA. Start workers with spawn, or keep CUDA out of them.",
     run_it},
    {"PyTorch", "collective timed out", "watchdog caught collective operation timeout",
     "Not every rank joined a collective operation in time. One has died, is slow, or makes other calls than the rest.",
     "TORCH_DISTRIBUTED_DEBUG=DETAIL PROGRAM", collective_timeout},
    {"XLA", "out of memory", "resource_exhausted*out of memory",
     "XLA found no room in its pool. By default JAX takes 75% of a GPU's memory for that, and "
     "XLA_PYTHON_CLIENT_MEM_FRACTION sets another share.",
     "", xla_memory},
    {"XLA", "cuDNN mismatch", "loaded runtime cudnn library*but source was compiled with",
     "The cuDNN that was loaded does not suit this build. Another package or LD_LIBRARY_PATH may have supplied it.", "",
     cudnn_versions},
    {"JAX", "built without CUDA", "cuda-enabled jaxlib is not installed",
     "JAX has no plugin for CUDA here, so it runs on the CPU. Install it with its CUDA extra, such as jax[cuda12]."},
    {"NVML", "driver mismatch", "nvml*driver/library version mismatch",
     "The driver's libraries and its kernel module have different versions, as after an update. Restart the machine.",
     "cat /proc/driver/nvidia/version"},
    {"the loader", "libcuda.so is missing", "libcuda.so*cannot open shared object",
     "That library is part of the driver, not of the toolkit. A container gets it only if it is started with its GPUs.",
     "launchcheck"},
    {"nvcc", "unsupported architecture", "nvcc fatal*unsupported gpu architecture",
     "This toolkit cannot build for that GPU. Use another toolkit, or take the architecture out of the build.",
     "nvcc --list-gpu-code", toolkit_for_architecture},
    {"ptxas", "unsupported architecture", "is not defined for option 'gpu-name'",
     "This ptxas cannot build for that GPU. Use another toolkit. Triton brings its own ptxas, so there, use another "
     "version of Triton.",
     "", toolkit_for_architecture},
    {"ptxas", "PTX too new", "unsupported .version*current version is",
     "The PTX is from a newer toolkit than this ptxas or driver. Update that, or build with an older toolkit.",
     "ptxas --version"},
    {"ptxas", "instruction not on this target", "error*requires .target sm_|not supported on .target",
     "The code uses an instruction that its target lacks. Build for a target that has it, as sm_90a has wgmma, or "
     "guard the code with __CUDA_ARCH__."},
    {"ptxas", "PTX version too old", "error*requires ptx isa .version",
     "The code uses an instruction that is newer than its PTX version. Build with a newer toolkit."},
    {"ptxas", "PTX for a newer GPU", "sm version specified by .target is higher",
     "The PTX's target is newer than the architecture that it is compiled for. PTX runs only on its target and later "
     "ones."},
    {"ptxas", "syntax error", "ptxas*parsing error near", "The PTX is not well formed. Look at inline assembly first."},
    {"ptxas", "too much shared memory", "uses too much shared data",
     "A kernel's __shared__ arrays are too large. Shrink them, or use dynamic shared memory, which can be larger after "
     "an opt-in.",
     "launchcheck explain shared-opt-in", bytes_over_limit},
    {"ptxas", "too much local memory", "uses too much local data",
     "A thread's local arrays are too large. Move them to a buffer in global memory.", "", bytes_over_limit},
    {"ptxas", "too much constant memory", "uses too much constant data|uses too much global constant data",
     "The __constant__ variables are too large. Move some to global memory.", "", bytes_over_limit},
    {"the compiler", "parameters too large", "uses too much parameter space|formal parameter space overflowed",
     "A kernel's parameters are too large. Copy the large ones to global memory, and pass a pointer."},
    {"ptxas", "too few registers",
     "register allocation failed with register count|try to compile with register target of|with max regcount of",
     "The code needs more registers than it may have. Raise --maxrregcount, or ask for fewer threads or blocks in "
     "__launch_bounds__."},
    {"ptxas", "unresolved function", "unresolved extern function",
     "A kernel calls a __device__ function that its file does not define. Define it in a header, or build with "
     "-rdc=true."},
    {"nvlink", "undefined reference", "nvlink error*undefined reference to",
     "No file of the device link defines this symbol. Build its file with -rdc=true too, and give it to the link."},
    {"NVRTC", "unsupported architecture", "invalid value for --gpu-architecture",
     "This NVRTC does not know the GPU's architecture: it is too old for the GPU, or has dropped it. A framework "
     "brings its own NVRTC, so install the framework's build for another CUDA."},
    {"NVRTC", "builtins are missing", "failed to open libnvrtc-builtins|failed to open nvrtc-builtins",
     "NVRTC needs that library, of just its own version. Add the library's folder to LD_LIBRARY_PATH."},
    {"NVRTC", "header not found", "could not open source file*(no directories in search list)",
     "NVRTC searches no folder by default, and has no headers of the host. Name the toolkit's include folder with -I."},
    {"NVRTC", "host function", "host functions are not allowed in jit mode",
     "NVRTC compiles only device code. Mark the function __device__, or pass -default-device."},
    {"a library", "tensor map refused", "failed to initialize the tma descriptor",
     "cuTensorMapEncodeTiled failed. Usually an address or a stride is not a multiple of 16 bytes, or a size is 0. The "
     "rule tensor-map names the argument.",
     run_it, descriptor_result},
    {"a kernel", "failed assertion", "block: [*thread: [*assertion*failed",
     "An assert failed on the GPU. The context is lost, so every later call fails too.", run_it, failed_assertion,
     true},
    {sanitizer, "invalid global access", "========= invalid __global__", outside_allocations, run_it,
     distance_to_allocation, true},
    {sanitizer, "invalid global access",
     "and is *bytes before the nearest allocation|bytes after the nearest allocation", outside_allocations, run_it,
     distance_to_allocation, true, true},
    {sanitizer, "invalid shared access", "========= invalid __shared__",
     "A thread accessed shared memory past its end, or at a misaligned address. Check the launch's dynamic size.",
     run_it, nullptr, true},
    {sanitizer, "invalid local access", "========= invalid __local__",
     "A thread accessed memory outside its own stack, as past the end of a local array.", "", nullptr, true},
    {sanitizer, "misaligned access", "=========*address 0x|access at 0x|access to 0x* is misaligned", misaligned,
     run_it, nullptr, true},
    {sanitizer, "misaligned access", "========= misaligned shared or local address", misaligned, run_it, nullptr, true},
    {sanitizer, "invalid shared or local access", "========= out-of-range shared or local address",
     "A thread accessed shared memory past its end, or memory outside its own stack.", run_it, nullptr, true},
    {sanitizer, "race", "=========*race reported between",
     "Two threads touch the same shared memory with no barrier between them, and one of them writes.", run_it},
    {sanitizer, "hazard", "=========*hazard detected",
     "Two threads touch the same memory with no barrier between them, and one of them writes.", run_it},
    {sanitizer, "uninitialized read", "========= uninitialized __*memory read",
     "A thread read memory that no copy, set or kernel had written."},
    {sanitizer, "barrier error", "========= barrier error detected",
     "Some threads skipped a barrier at which others wait, or a warp's mask is wrong.", run_it},
    {sanitizer, "leak", "========= leaked", "GPU memory was not freed before its context ended."},
});

// Unlike a PatternSearch, this compares every character.
bool has_parts(std::string_view line, const std::vector<PatternPart>& parts) {
    for (const auto& part : parts) {
        auto end = std::string_view::npos;
        for (const auto keyword : part) {
            if (const auto at = line.find(keyword); at != std::string_view::npos)
                end = std::min(end, at + keyword.size());
        }
        if (end == std::string_view::npos) return false;
        line.remove_prefix(end);
    }
    return true;
}

Recogniser recogniser_of(const Wording& wording) {
    return {std::string{wording.pattern},
            [&wording, parts = parts_of(wording.pattern)](const LogLine& line, LineContents& contents) {
                if (contents.message || !has_parts(line.lower(), parts)) return;
                contents.message = {{.source = wording.source,
                                     .name = std::string{wording.name},
                                     .meaning = wording.meaning,
                                     .next_command = wording.next_command,
                                     .is_fault = wording.is_fault},
                                    wording.notes,
                                    wording.is_detail};
            }};
}

// "libcudart.so.12: cannot open shared object file"
std::optional<ExplainedMessage> missing_library(const LogLine& line) {
    const auto end = line.text().find(": cannot open shared object");
    if (end == std::string_view::npos) return std::nullopt;
    auto file = line.text().substr(0, end);
    file.remove_prefix(file.find_last_of(" /'\"(") + 1);
    if (!contains_any(file, {"libcudart", "libcublas", "libcudnn", "libcufft", "libcusparse", "libcusolver",
                             "libcurand", "libcupti", "libnccl.so", "libnvrtc", "libnvJitLink"}))
        return std::nullopt;
    return ExplainedMessage{
        "the loader", format("{} is missing", file),
        "The program was built for that version of the library, and no other version will do. "
        "Install it and add its folder to LD_LIBRARY_PATH, or use a build for your version of CUDA."};
}

// "NVRM: Xid (PCI:0000:3b:00): 79, ...", or "Xid 79". Databases have an xid too, so a longer line must speak of a GPU.
std::optional<ExplainedMessage> xid_in(const LogLine& logged) {
    const auto line = logged.text();
    if (!contains_any(line, {"Xid", "XID", "xid"})) return std::nullopt;
    const auto words = words_of(line);
    const auto xid = std::ranges::find_if(words, [](auto word) { return is_one_of(word, {"Xid", "XID", "xid"}); });
    if (xid == words.end() || xid + 1 == words.end()) return std::nullopt;
    const auto address_end = line.find("): ", xid->data() - line.data());
    const bool is_from_driver = contains_any(line, {"NVRM"});
    if (!is_from_driver && words.size() > 2 && !contains_any(logged.lower(), {"gpu", "nvidia", "(pci"}))
        return std::nullopt;
    const bool has_address = std::string_view{xid->end(), line.end()}.starts_with(" (");
    if (has_address && address_end == std::string_view::npos) return std::nullopt;
    const auto rest = has_address ? words_of(line.substr(address_end)) : LineWords{xid[1]};
    const auto number = rest.empty() ? std::nullopt : parse_error_number(rest.front());
    return number > 0 && number < 1000 ? std::optional{explained_xid(*number)} : std::nullopt;
}

// "cuBLAS error 13", "cufftExecC2C failed with status 6".
std::optional<ExplainedMessage> numbered_status(const LogLine& line) {
    const auto lower = words_of(line.lower());
    for (auto word = lower.begin(); word != lower.end(); ++word) {
        const auto is_filler = [](auto each) { return is_one_of(each, {"failed", "returned", "with"}); };
        const auto is_label = [](auto each) { return is_one_of(each, {"error", "failure", "status", "code"}); };
        const auto label =
            std::find_if_not(word + 1, word + std::min<std::ptrdiff_t>(3, lower.end() - word), is_filler);
        const auto last = std::find_if_not(label, lower.end(), is_label);
        if (last == label || last == lower.end()) continue;
        // "NVRTC error: 2 errors detected"
        const bool is_count = lower.end() - last > 2 && last[1].starts_with("error") && last[2] == "detected";
        const auto number = is_count ? std::nullopt : parse_error_number(*last);
        if (auto status = number ? status_numbered(*word, *number) : std::nullopt) return status;
    }
    return std::nullopt;
}

constexpr const char* product_pattern = "kernel execution error*m:*n:*k:";

// "!!!! kernel execution error. (m: 8, n: 8, k: 8, error: 13)", which several extensions print after a product.
std::optional<ExplainedMessage> failed_product(const LogLine& line) {
    const auto number = whole_number<int>(value_after(after(line.lower(), {" k:"}).value_or(""), "error:"));
    auto status = number && has_parts(line.lower(), parts_of(product_pattern)) ? status_numbered("cublas", *number)
                                                                               : std::nullopt;
    if (status) status->notes = {"The line names no library. With m, n and k, the number is probably cuBLAS's status."};
    return status;
}

// Takes the next number off `rest`, past any of `separators`.
template <class Number>
std::optional<Number> take_number(std::optional<std::string_view>& rest, std::string_view separators) {
    if (!rest) return std::nullopt;
    rest->remove_prefix(std::min(rest->find_first_not_of(separators), rest->size()));
    Number value = 0;
    const auto [end, error] = std::from_chars(rest->begin(), rest->end(), value);
    rest->remove_prefix(end - rest->begin());
    return error == std::errc{} ? std::optional{value} : std::nullopt;
}

std::optional<std::uint64_t> number_at(std::optional<std::string_view> rest) {
    return take_number<std::uint64_t>(rest, ": =");
}

std::optional<Dim3> size_at(std::optional<std::string_view> rest) {
    Dim3 size;
    for (const auto axis : axes) {
        const auto value = take_number<std::uint32_t>(rest, ": x,(");
        if (!value) return std::nullopt;
        size[axis] = *value;
    }
    return size;
}

Finding over_kernel_limit(Measure measure) {
    return {.rule = "registers",
            .message = format("a block of {} threads is over this kernel's limit of {}", measure.value, measure.limit),
            .measure = measure,
            .notes = {"A limit below the GPU's own comes from the kernel's registers, or else from its launch bounds."},
            .fix = Fix{format("Launch with at most {} threads in a block.", measure.limit)}};
}

std::optional<PrintedLaunch> launch_in(std::string_view line) {
    const auto block = size_at(after(line, {"block dimensions", "block dims"}));
    const auto grid = size_at(after(line, {"grid dimensions", "grid dims"}));
    if (!block || !grid) return std::nullopt;
    const auto name = after(line, {"CUDA kernel: "}).value_or("");
    return PrintedLaunch{std::string{name.substr(0, name.find_first_of(" ;"))},
                         {*grid, *block, number_at(after(line, {"shared memory size"})).value_or(0)}};
}

std::optional<Finding> breach_in(std::string_view line) {
    if (auto rest = after(line, {"threads per block exceeds kernel limit"})) {
        const auto value = take_number<std::uint64_t>(rest, " (");
        const auto limit = take_number<std::uint64_t>(rest, " >");
        if (limit && value > limit) return over_kernel_limit({*value, *limit, Unit::threads});
    }
    const auto resource = after(line, {"out of resource: "}).value_or("");
    const auto value = number_at(after(resource, {"Required"}));
    const auto limit = number_at(after(resource, {"Hardware limit"}));
    if (!limit || value <= limit) return std::nullopt;
    if (resource.starts_with("threads")) return over_kernel_limit({*value, *limit, Unit::threads});
    if (!resource.starts_with("shared memory")) return std::nullopt;
    return Finding{.rule = "shared-limit",
                   .message = format("{} bytes of shared memory are over this GPU's limit of {}", *value, *limit),
                   .measure = Measure{*value, *limit, Unit::bytes},
                   .notes = {"Triton compared the two before it launched, so there is no CUDA error."},
                   .fix = Fix{format("Lower num_stages or the block sizes, until the kernel needs {} bytes fewer.",
                                     *value - *limit)}};
}

// The choice of one field of each row, as a part of a pattern.
template <class Rows, class Field>
std::string any_of(const Rows& rows, Field field) {
    std::vector<std::string> keywords;
    for (const auto& row : rows) {
        if (const std::string_view keyword = std::invoke(field, row); !keyword.empty()) keywords.emplace_back(keyword);
    }
    return joined(keywords, "|");
}

}  // namespace

std::vector<Recogniser> message_recognisers() {
    std::vector<Recogniser> all(wordings.size());
    std::ranges::transform(wordings, all.begin(), recogniser_of);
    const auto endings = replaced(any_of(meanings, &StatusMeaning::endings), " ", "|");
    const auto nccl_texts = any_of(meanings, &StatusMeaning::nccl_text);
    all.insert(all.end(),
               {
                   of_message("cannot open shared object", missing_library),
                   of_message(any_of(libraries, &StatusLibrary::prefix) + '*' + endings, status_named),
                   of_message("xid", xid_in),
                   of_message("nccl*" + nccl_texts, status_by_text),
                   of_message(nccl_texts + "*nccl", status_by_text),
                   of_message(any_of(libraries, &StatusLibrary::name) + "*error|failure|status|code", numbered_status),
                   of_message(product_pattern, failed_product),
                   {"block dim",
                    [](const LogLine& line, LineContents& contents) { contents.launch = launch_in(line.text()); }},
                   {"exceeds kernel limit|out of resource",
                    [](const LogLine& line, LineContents& contents) {
                        if (auto breach = breach_in(line.text())) contents.findings.push_back(std::move(*breach));
                    }},
               });
    return all;
}

}  // namespace launchcheck
