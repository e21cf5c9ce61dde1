#include "rules/graphs.h"

#include "model/catalogue.h"
#include "model/text.h"

namespace launchcheck {
namespace {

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
    auto finding = finding_of(
        rule::graph_freed_memory,
        format("the graph is replayed, but {} of this node points into memory that was freed", to_text(word)));
    finding.notes.push_back(format("{:#x} lay in {} of {}. A graph keeps the addresses that it was built with.",
                                   word.value, freed.is_tensor ? "a tensor" : "an allocation",
                                   counted(freed.size, "byte")));
    if (word.is_in_large_struct()) {
        finding.severity = Severity::note;
        finding.notes.emplace_back("In so large a struct, it may be a leftover that the kernel never reads.");
    }
    finding.related = {{"The memory was freed here.", locate(freed.freed_at, "").location()}};
    if (added_at) finding.related.push_back({"The node was added here.", locate(added_at, kernel).location()});
    finding.fix = {
        freed.is_tensor
            ? "Keep the tensor for as long as the graph is replayed, and put new values into it with copy_()."
            : "Keep the memory for as long as the graph is replayed, or update the graph."};
    return finding;
}

}  // namespace launchcheck
