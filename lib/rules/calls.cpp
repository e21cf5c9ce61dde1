#include "rules/calls.h"

#include "model/catalogue.h"

namespace launchcheck {
namespace {

void explain_operand(Finding& finding, const MemoryOperand& operand, std::uint64_t bytes, const Locate& locate) {
    using enum Pointee::Kind;
    const auto& [role, address, on_device, pointee] = operand;
    const auto room = pointee.base + pointee.size - address;
    if (address == 0) {
        finding.notes.push_back(format("The {} is null.", role));
    } else if (pointee.kind == allocation && bytes > room) {
        finding.measure = {bytes, room, Unit::bytes};
        finding.notes.push_back(format("{} do not fit: the {} is at byte {} of an allocation of {}.",
                                       counted(bytes, "byte"), role, address - pointee.base, pointee.size));
    } else if (pointee.kind == allocation && bytes == 0 && address != pointee.base) {
        finding.notes.push_back(
            format("The {} is at byte {} of its allocation, and not its start.", role, address - pointee.base));
    } else if (pointee.kind == freed) {
        finding.related.push_back(
            {format("The {}, {:#x}, was freed here.", role, address), locate(pointee.freed_at, "").location()});
    } else if (pointee.kind == host_memory && on_device) {
        finding.notes.push_back(
            format("The {}, {:#x}, is host memory, but the call takes it for device memory.", role, address));
    }
}

// A program may expect to run out of memory, but none expects these errors from a copy.
bool is_lost_copy(std::string_view call, CudaError error) {
    return contains_any(call, {"Memcpy"}) &&
           (error.code == error::invalid_value || error.code == error::invalid_pitch ||
            error.code == error::invalid_direction);
}

std::string to_text(const ContextFacts& context) {
    return context.device ? format("context {:#x} of GPU {}", context.handle, *context.device)
                          : format("context {:#x}", context.handle);
}

Finding stale(std::string message, std::string ending, const Gone& gone, std::string fix, const Locate& locate) {
    auto finding = finding_of(rule::stale_handle, std::move(message));
    if (gone.with_its_context) ending = "Its context was destroyed or reset here.";
    finding.related.push_back({std::move(ending), locate(gone.trace, "").location()});
    finding.fix = {std::move(fix)};
    return finding;
}

std::optional<Finding> stale_handle(const HandleFacts& facts, std::optional<CudaError> error, const Locate& locate) {
    if (facts.stream_gone) {
        return stale("the stream was destroyed before this call", "It was destroyed here.", *facts.stream_gone,
                     "Destroy the stream after its last use, or create a new one.", locate);
    }
    if (error && error->code == error::context_is_destroyed) {
        return stale("the current context was destroyed before this launch", "Where that happened was not seen.",
                     facts.current_context_gone.value_or(Gone{}),
                     "Make a live context current, and load the kernel in it.", locate);
    }
    if (facts.function_gone) {
        return stale("the kernel was unloaded before this launch", "Its module or library was unloaded here.",
                     *facts.function_gone,
                     "Keep it loaded while its kernels are in use, or load it again and fetch a new handle.", locate);
    }
    if (!facts.function_is_null) return std::nullopt;
    auto finding = finding_of(rule::stale_handle, "the function that was launched is null");
    finding.fix = {"Check the result of the call that should have fetched it, such as cuModuleGetFunction."};
    return finding;
}

std::optional<Finding> wrong_context(const HandleFacts& facts, const Locate& locate) {
    const auto& own = facts.function_context;
    const auto& used = facts.stream_context ? facts.stream_context : facts.current_context;
    if (!own || !used || own->handle == used->handle) return std::nullopt;
    auto finding = finding_of(rule::wrong_context,
                              format("the function belongs to {}, but {} {}", to_text(*own),
                                     facts.stream_context ? "the stream to" : "the current one is", to_text(*used)));
    finding.related.push_back({"The function was loaded here.", locate(facts.loaded_at, "").location()});
    finding.fix = {
        format("Load the module once for each {}, or launch on a stream of the function's own. A kernel from "
               "cuLibraryGetKernel runs in any context.",
               own->device == used->device ? "context" : "GPU")};
    return finding;
}

Finding no_context(const HandleFacts& facts) {
    auto finding = advised(rule::no_context, "this thread has no current context",
                           "A new thread has none, and unlike the runtime, the driver API does not make one current.",
                           "First call cuCtxSetCurrent with the function's context, or cudaSetDevice, on this thread.");
    if (facts.function_context)
        finding.notes.push_back(format("The function belongs to {}.", to_text(*facts.function_context)));
    return finding;
}

Finding invalidated(std::string message, const Trace* began_at, const Locate& locate) {
    auto finding = finding_of(rule::capture_invalidated, std::move(message));
    finding.notes.emplace_back(
        "Every later call in the capture only repeats that it is invalid, and it gives no graph.");
    finding.related.push_back({"The capture began here.", locate(began_at, "").location()});
    return finding;
}

std::string remedy(CudaError error) {
    switch (error.code) {
        case error::capture_implicit:
            return "Give the call the capturing stream in place of the legacy default stream, or move it out of the "
                   "capture.";
        case error::capture_unsupported:
        case error::captured_event:
            return "Move the call out of the capture: nothing in it may wait, ask whether work is done, or allocate "
                   "other than in stream order. A warm-up run before the capture lets libraries set themselves up.";
        default:
            return "Mend that call, and capture again.";
    }
}

}  // namespace

Finding failed_call(const CallFacts& facts, CudaError error, const Locate& locate) {
    auto finding = finding_of(rule::failed_call, format("{} returned {}", facts.name, error_name_and_text(error)));
    finding.cuda_error = error_name(error);
    if (error.code == error::invalid_value) {
        for (const auto& operand : facts.operands) explain_operand(finding, operand, facts.bytes.value_or(0), locate);
    }
    if (facts.bytes && facts.free_memory) {
        finding.measure = {*facts.bytes, *facts.free_memory, Unit::bytes};
        finding.notes.push_back(
            format("It asked for {}, and the GPU has {} free.", counted(*facts.bytes, "byte"), *facts.free_memory));
    }
    if (finding.notes.empty() && finding.related.empty() && !error_meaning(error).empty())
        finding.notes.emplace_back(error_meaning(error));
    if (is_lost_copy(facts.name, error)) {
        finding.severity = Severity::warning;
        finding.message += ", so nothing was copied";
        finding.fix = {
            "The destination comes first, the size counts bytes and must fit both buffers, and the direction "
            "must fit both pointers. cudaMemcpyDefault finds it out by itself."};
    }
    return finding;
}

Finding start_finding(const StartFacts& facts) {
    const auto [cause, fix, is_as_meant] = diagnose_start(facts);
    auto finding = finding_of(rule::cuda_start, cause);
    if (is_as_meant) finding.severity = Severity::note;
    if (!facts.library.empty()) finding.cuda_error = error_name(facts.error);
    if (!fix.empty()) finding.fix = {fix};
    return finding;
}

Finding launch_without_start() {
    auto finding = finding_of(rule::cuda_start, "this launch failed, since CUDA could not start");
    finding.severity = Severity::error;
    return finding;
}

Finding host_access(std::uint64_t address, const Pointee& pointee, const Trace* allocated_at, const Locate& locate) {
    auto finding = advised(
        rule::host_access, "the host touched GPU memory, and dies of it",
        format("{:#x} is byte {} of {} of {}.", address, address - pointee.base,
               pointee.is_tensor ? "a tensor" : "an allocation", counted(pointee.size, "byte")),
        "Only kernels can follow this pointer. Copy the data with cudaMemcpy, or allocate it with cudaMallocManaged. "
        "The host also reads a launch's arguments: pass the pointer, and not *pointer or pointer->member.");
    if (allocated_at && !pointee.is_tensor)
        finding.related.push_back({"It was allocated here.", locate(allocated_at, "").location()});
    return finding;
}

bool handles_can_cause(CudaError error) {
    constexpr std::array codes{error::not_initialized, error::invalid_context, error::invalid_handle,
                               error::context_is_destroyed};
    return std::ranges::find(codes, error.code) != codes.end();
}

std::optional<Finding> handle_finding(const HandleFacts& facts, std::optional<CudaError> error, const Locate& locate) {
    if (error && error->code == error::not_initialized) {
        auto finding = finding_of(rule::no_context, "the driver was never initialised");
        finding.fix = {"First call cuInit(0), and make a context current."};
        return finding;
    }
    if (error && error->code == error::invalid_context && !facts.current_context) return no_context(facts);
    auto finding = stale_handle(facts, error, locate);
    if (!error && finding)
        finding->notes.emplace_back("The driver may crash on such a handle, so this is reported before the call.");
    return finding || !error ? finding : wrong_context(facts, locate);
}

Finding forked_process(std::string_view call, const Trace* initialised_at, const Locate& locate) {
    auto finding = advised(
        rule::forked_process, "this process was forked after its parent had initialised CUDA",
        format("CUDA does not survive a fork, so {} failed, as every call in this process will.", call),
        "Fork before the first CUDA call, or start workers afresh: in Python, with multiprocessing's \"spawn\".");
    finding.related.push_back({"The parent initialised CUDA here. Asking whether there is a GPU is enough to do that.",
                               locate(initialised_at, "").location()});
    return finding;
}

Finding stale_error(CudaError error, const std::optional<PastCall>& source, bool by_cub, const Locate& locate) {
    auto finding = finding_of(rule::stale_error, format("{} was read {}", error_name_and_text(error),
                                                        by_cub ? "by Thrust or CUB, which takes it for its own"
                                                               : "after a launch that succeeded"));
    finding.cuda_error = error_name(error);
    finding.notes.push_back(
        format("This {} is not at fault. The runtime keeps a thread's last error until it is read, whatever succeeds "
               "meanwhile.",
               by_cub ? "call" : "kernel"));
    if (source) {
        finding.related.push_back(
            {format("It was left by this earlier {}.", source->name), locate(source->trace, "").location()});
    } else {
        finding.severity = Severity::note;
        finding.notes.emplace_back(
            "It was left by a call that launchcheck does not watch, before the launch or after it.");
    }
    finding.fix = {
        "Check that call's own result. If it may fail, clear the error with cudaGetLastError() right after it."};
    return finding;
}

Finding capture_broken_by(std::string_view call, CudaError error, const Trace* began_at, const Locate& locate) {
    auto finding = invalidated(format("{} broke a stream capture", call), began_at, locate);
    finding.cuda_error = error_name(error);
    finding.notes.insert(finding.notes.begin(), format("It returned {}.", error_name_and_text(error)));
    finding.fix = {remedy(error)};
    return finding;
}

Finding capture_broken_between(const PastCall& last_good, std::string_view first_bad, const Trace* began_at,
                               const Locate& locate) {
    auto finding = invalidated(
        format("a call between {} and this {} broke a stream capture", last_good.name, first_bad), began_at, locate);
    finding.cuda_error = error_name({error::capture_invalidated});
    finding.notes.insert(finding.notes.begin(),
                         "It is one that launchcheck does not watch, and may be another thread's.");
    finding.related.insert(
        finding.related.begin(),
        {format("The capture was still good after this {}.", last_good.name), locate(last_good.trace, "").location()});
    finding.fix = {"Check the results of the calls between the two."};
    return finding;
}

Finding capture_escape(const std::string& stream, const Trace* began_at, const Locate& locate) {
    auto finding = advised(
        rule::capture_escape, format("this launch went to {} while its thread was capturing another", stream),
        "It ran immediately. It is not in the graph, so no replay will run it.",
        "Launch on the capturing stream; a library has to be handed that stream. If it is meant to run only once, move "
        "it before the capture.");
    finding.related.push_back({"The capture began here.", locate(began_at, "").location()});
    return finding;
}

Finding graph_freed_memory(const Arguments::Word& word, const Pointee& freed, const Trace* added_at,
                           std::string_view kernel, const Locate& locate) {
    auto finding =
        advised(rule::graph_freed_memory,
                format("the graph is replayed, but {} of this node points into memory that was freed", to_text(word)),
                format("{:#x} lay in {} of {}. A graph keeps the addresses that it was built with.", word.value,
                       freed.is_tensor ? "a tensor" : "an allocation", counted(freed.size, "byte")),
                freed.is_tensor ? "Keep the tensor for as long as the graph is replayed, and give it new values in "
                                  "place, as in x[...] = new."
                                : "Keep the memory for as long as the graph is replayed, or update the graph.");
    if (word.is_in_large_struct()) {
        finding.severity = Severity::note;
        finding.notes.emplace_back("In so large a struct, it may be a leftover that the kernel never reads.");
    }
    finding.related = {{"The memory was freed here.", locate(freed.freed_at, "").location()}};
    if (added_at) finding.related.push_back({"The node was added here.", locate(added_at, kernel).location()});
    return finding;
}

}  // namespace launchcheck
