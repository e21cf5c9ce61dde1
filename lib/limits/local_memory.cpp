// The driver reserves a kernel's local memory for every thread that the GPU can hold, whatever the launch's grid.

#include "limits/check.h"
#include "limits/table.h"

namespace launchcheck {
namespace {

constexpr std::uint32_t stack_unit = 16;

// Bytes that an H100's driver adds for each thread: 576 if no kernel calls the driver's code, such as printf.
constexpr std::uint32_t drivers_own = 928;

std::uint32_t most_per_thread(const Device& device) {
    return device.compute_capability.major < 2 ? 16384 : 512 * 1024 - drivers_own;
}

std::uint64_t resident_threads(const Device& device) {
    return std::uint64_t{device.multiprocessors.value_or(1)} * device.max_threads_per_sm;
}

Verdict judge_bytes(std::uint64_t bytes, const Device& device, const std::optional<LocalRoom>& room) {
    if (bytes > most_per_thread(device)) return broken(Stage::local_limit, bytes, most_per_thread(device), Unit::bytes);
    if (!room || bytes <= room->per_thread) return pass;
    return at_most(Stage::local_reserve, (round_up(bytes, stack_unit) + drivers_own) * resident_threads(device),
                   room->free_memory, Unit::bytes);
}

Explanation explain_bytes(std::uint64_t bytes, const Device& device, Measure measure) {
    if (bytes > most_per_thread(device))
        return {format("{} bytes of local memory a thread are over the limit of {}", bytes, measure.limit)};
    return {format("{} bytes of local memory a thread need {} bytes of the GPU's memory, and {} are free", bytes,
                   measure.value, measure.limit),
            {format("It is reserved for every thread that the GPU can hold, whatever the grid: ({} bytes + {} of the "
                    "driver's own) x {} threads, on {}.",
                    round_up(bytes, stack_unit), drivers_own, resident_threads(device),
                    counted(device.multiprocessors.value_or(1), "SM"))}};
}

std::uint64_t largest_fit(const Device& device, const std::optional<LocalRoom>& room) {
    constexpr std::uint64_t margin = 8 << 20;  // The reserve is rounded up to whole pages.
    if (!room) return most_per_thread(device);
    const auto for_each = (std::max(room->free_memory, margin) - margin) / resident_threads(device);
    const auto fit = for_each - std::min<std::uint64_t>(for_each, drivers_own);
    return std::min<std::uint64_t>(fit - fit % stack_unit, most_per_thread(device));
}

Verdict judge_kernel(const LaunchFacts& facts) {
    return judge_bytes(facts.kernel.local.value_or(0), facts.device, facts.live.local_room);
}

Explanation explain_kernel(const LaunchFacts& facts, Measure measure) {
    return explain_bytes(*facts.kernel.local, facts.device, measure);
}

Repair repair_kernel(const LaunchFacts& facts, Measure /*measure*/) {
    return {facts.launch, format("Keep the kernel's local arrays and stack to {} bytes a thread, or move them to a "
                                 "buffer that is sized for the grid.",
                                 largest_fit(facts.device, facts.live.local_room))};
}

}  // namespace

const Rule rule::local_memory{"local-memory", judge_kernel, explain_kernel, repair_kernel};

std::optional<Finding> stack_limit_finding(std::uint64_t bytes, const Device& device,
                                           const std::optional<LocalRoom>& room) {
    const auto verdict = judge_bytes(bytes, device, room);
    if (!verdict.is_broken) return std::nullopt;
    auto explanation = explain_bytes(bytes, device, *verdict.measure);
    return Finding{.rule = std::string{rule::local_memory.id},
                   .message = "the stack limit was refused: " + explanation.message,
                   .measure = verdict.measure,
                   .notes = std::move(explanation.notes),
                   .device = to_text(device),
                   .fix = Fix{format("The largest limit that fits now is {} bytes.", largest_fit(device, room))}};
}

}  // namespace launchcheck
