// The rules on dynamic shared memory.

#include "limits/effective.h"
#include "limits/table.h"

namespace launchcheck {
namespace {

void note_static_share(Explanation& explanation, const Kernel& kernel, std::uint32_t total) {
    if (kernel.static_shared.value_or(0) == 0) return;
    explanation.notes.push_back(format("The kernel's static shared memory counts too: {} - {} = {}.", total,
                                       *kernel.static_shared, room_for_dynamic_shared(kernel, total)));
}

void show_failed_opt_in(Explanation& explanation, const LaunchFacts& facts) {
    if (!facts.history || !facts.history->failed_opt_in) return;
    const auto& call = *facts.history->failed_opt_in;
    explanation.related.push_back(
        {format("An opt-in to {} bytes failed with {}; the most that it can ask for is {}.", call.requested, call.error,
                largest_dynamic_shared(facts.kernel, facts.device)),
         call.location});
}

// shared-truncated

Verdict judge_truncated(const LaunchFacts& facts) {
    return at_most(Stage::never, facts.launch.shared, to_dimension(uncountable), Unit::bytes);
}

Explanation explain_truncated(const LaunchFacts& facts, Measure measure) {
    Explanation result{
        format("{} bytes of dynamic shared memory are cut to {}", measure.value, facts.launch.granted_shared()),
        {"The runtime passes only the low 32 bits of the size on to the driver, and reports no error for that."}};
    if (const auto negative = static_cast<std::int64_t>(measure.value); negative < 0) {
        result.notes.push_back(format("{} is what {} becomes as a size_t.", measure.value, negative));
    }
    return result;
}

Repair repair_truncated(const LaunchFacts& facts, Measure /*measure*/) {
    auto launch = facts.launch;
    launch.shared = launch.granted_shared();
    return {launch, "Check how the size is computed: it is the bytes for one block, not for the whole grid."};
}

// shared-limit

// The compiler refuses so much static shared memory, so a kernel that was really built is never accused of it.
bool static_shared_is_impossible(const LaunchFacts& facts) {
    const auto& kernel = facts.kernel;
    return !kernel.image_read && !kernel.max_dynamic_shared && kernel.static_shared > facts.device.shared_per_block;
}

Verdict judge_limit(const LaunchFacts& facts) {
    if (static_shared_is_impossible(facts)) {
        return broken(Stage::shared_memory, *facts.kernel.static_shared, facts.device.shared_per_block, Unit::bytes);
    }
    const auto verdict = at_most(Stage::shared_memory, facts.launch.granted_shared(),
                                 largest_dynamic_shared(facts.kernel, facts.device), Unit::bytes);
    const bool may_be_oversized = verdict.is_broken && shared_mode_of(facts) == LimitMode::oversized;
    return may_be_oversized ? lacks("this GPU's oversized shared memory") : verdict;
}

Explanation explain_limit(const LaunchFacts& facts, Measure measure) {
    if (static_shared_is_impossible(facts)) {
        return {format("{} bytes of static shared memory are over the limit of {}", measure.value, measure.limit),
                {"An opt-in raises the limit for dynamic shared memory only."}};
    }
    const auto total = facts.device.shared_per_block_opt_in;
    Explanation result{
        format("{} bytes of dynamic shared memory are over this GPU's limit of {}", measure.value, measure.limit),
        {format("A block can have {} bytes at most, whatever the kernel opts in to.", total)}};
    note_static_share(result, facts.kernel, total);
    note_if_negative(result.notes, measure.value);
    show_failed_opt_in(result, facts);
    return result;
}

Repair repair_limit(const LaunchFacts& facts, Measure measure) {
    if (static_shared_is_impossible(facts)) return {facts.launch, "Make the array smaller, or extern __shared__."};
    auto launch = facts.launch;
    launch.shared = measure.limit;
    return {launch,
            "The kernel must then do with that much, by a smaller tile for instance; otherwise it needs a GPU "
            "with more shared memory."};
}

// shared-opt-in

Verdict judge_opt_in(const LaunchFacts& facts) {
    const auto bytes = facts.launch.granted_shared();
    const auto limit = allowed_dynamic_shared(facts);
    if (bytes <= limit)
        return bytes == 0 || facts.kernel.static_shared ? pass : lacks("the kernel's static shared size");
    return judge_limit(facts).is_broken || shared_mode_of(facts) == LimitMode::oversized
               ? pass
               : broken(Stage::shared_memory, bytes, limit, Unit::bytes);
}

const OptIn* lowering_call(const LaunchFacts& facts, Measure measure) {
    if (!facts.history || !facts.history->lowered_limit) return nullptr;
    const auto& call = *facts.history->lowered_limit;
    return static_cast<std::uint64_t>(call.requested) == measure.limit ? &call : nullptr;
}

Explanation explain_opt_in(const LaunchFacts& facts, Measure measure) {
    Explanation result{format("{} bytes of dynamic shared memory are over this kernel's current limit of {}",
                              measure.value, measure.limit)};
    if (shared_mode_of(facts) == LimitMode::portable) {
        result.notes.emplace_back("Its shared memory mode requires a portable size, so no opt-in counts.");
        note_static_share(result, facts.kernel, facts.device.shared_per_block);
        return result;
    }
    const bool is_default = measure.limit == default_dynamic_shared(facts.kernel, facts.device);
    result.notes.push_back(format("That limit {}. An opt-in can raise it to {} on this GPU.",
                                  is_default ? "is the default" : "was set by an opt-in",
                                  largest_dynamic_shared(facts.kernel, facts.device)));
    if (is_default) note_static_share(result, facts.kernel, facts.device.shared_per_block);
    if (const auto* call = lowering_call(facts, measure)) {
        result.related.push_back({format("{} lowered the limit from {} to {}.",
                                         call->on_another_thread ? "Another thread" : "An earlier call",
                                         call->previous.value_or(0), call->requested),
                                  call->location});
    }
    if (facts.history && facts.history->opted_in_on_device) {
        result.notes.push_back(format("The kernel opted in on GPU {}, but each GPU needs its own opt-in.",
                                      *facts.history->opted_in_on_device));
    }
    show_failed_opt_in(result, facts);
    return result;
}

Repair repair_opt_in(const LaunchFacts& facts, Measure measure) {
    if (auto launch = facts.launch; shared_mode_of(facts) == LimitMode::portable) {
        launch.shared_mode = LimitMode::non_portable;
        return {launch, "Set cudaLaunchAttributeSharedMemoryMode to cudaSharedMemoryModeAllowNonPortable."};
    }
    const auto* call = lowering_call(facts, measure);
    const auto* advice = call && call->on_another_thread
                             ? "All threads share the limit: only ever raise it, or hold one lock over the opt-in and "
                               "the launch."
                             : "";
    return {facts.launch, advice, facts.launch.granted_shared()};
}

}  // namespace

namespace rule {
const Rule shared_truncated{"shared-truncated", judge_truncated, explain_truncated, repair_truncated,
                            Severity::warning};
const Rule shared_limit{"shared-limit", judge_limit, explain_limit, repair_limit};
const Rule shared_opt_in{"shared-opt-in", judge_opt_in, explain_opt_in, repair_opt_in};
}  // namespace rule

}  // namespace launchcheck
