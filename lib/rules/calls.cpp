#include "rules/calls.h"

#include "model/text.h"
#include "rules/catalogue.h"

namespace launchcheck {
namespace {

void explain_operand(Finding& finding, const MemoryOperand& operand, std::uint64_t bytes, const Locate& locate) {
    using enum Pointee::Kind;
    const auto& [role, address, on_device, pointee] = operand;
    const auto room = pointee.base + pointee.size - address;
    if (address == 0) {
        finding.notes.push_back(text("The {} is null.", role));
    } else if (pointee.kind == allocation && bytes > room) {
        finding.measure = {bytes, room, Unit::bytes};
        finding.notes.push_back(text("{} do not fit: the {} is at byte {} of an allocation of {}.",
                                     counted(bytes, "byte"), role, address - pointee.base, pointee.size));
    } else if (pointee.kind == allocation && bytes == 0 && address != pointee.base) {
        finding.notes.push_back(
            text("The {} is at byte {} of its allocation, and not its start.", role, address - pointee.base));
    } else if (pointee.kind == freed) {
        finding.related.push_back(
            {text("The {}, {:#x}, was freed here.", role, address), locate(pointee.freed_at, "").location()});
    } else if (pointee.kind == host_memory && on_device) {
        finding.notes.push_back(
            text("The {}, {:#x}, is host memory, but the call takes it for device memory.", role, address));
    }
}

}  // namespace

Finding failed_call(const CallFacts& facts, CudaError error, const Locate& locate) {
    auto finding = finding_of(rule::failed_call, text("{} returned {}", facts.name, error_name_and_text(error)));
    finding.cuda_error = error_name(error);
    if (error.code == error::invalid_value) {
        for (const auto& operand : facts.operands) explain_operand(finding, operand, facts.bytes.value_or(0), locate);
    }
    if (facts.bytes && facts.free_memory) {
        finding.measure = {*facts.bytes, *facts.free_memory, Unit::bytes};
        finding.notes.push_back(
            text("It asked for {}, and the GPU has {} free.", counted(*facts.bytes, "byte"), *facts.free_memory));
    }
    if (finding.notes.empty() && finding.related.empty() && !error_meaning(error).empty())
        finding.notes.emplace_back(error_meaning(error));
    return finding;
}

}  // namespace launchcheck
