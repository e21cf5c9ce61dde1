#include "rules/handles.h"

#include <algorithm>

#include "model/catalogue.h"
#include "model/text.h"

namespace launchcheck {
namespace {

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
    auto finding = finding_of(rule::no_context, "this thread has no current context");
    finding.notes.emplace_back(
        "A new thread has none, and unlike the runtime, the driver API does not make one current.");
    if (facts.function_context)
        finding.notes.push_back(format("The function belongs to {}.", to_text(*facts.function_context)));
    finding.fix = {"First call cuCtxSetCurrent with the function's context, or cudaSetDevice, on this thread."};
    return finding;
}

}  // namespace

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
    auto finding = finding_of(rule::forked_process, "this process was forked after its parent had initialised CUDA");
    finding.notes.push_back(
        format("CUDA does not survive a fork, so {} failed, as every call in this process will.", call));
    finding.related.push_back({"The parent initialised CUDA here. Asking whether there is a GPU is enough to do that.",
                               locate(initialised_at, "").location()});
    finding.fix = {
        "Fork before the first CUDA call, or start workers afresh: in Python, with multiprocessing's \"spawn\"."};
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

}  // namespace launchcheck
