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

}  // namespace launchcheck
