#include "watch/checks/conduct.h"

#include <algorithm>

#include "model/input_error.h"
#include "twin/bounds.h"

namespace launchcheck {
namespace {

struct Flags {
    bool are_used = true;
};

struct StorePlan {
    std::optional<ptx::Plan> plan;
};

// Another thread may be in the kernel's first launch, which alone can tell whose it is.
const KernelSubject* known_subject(const Step& step, KernelRecord& record) {
    return record.of_architecture.has<KernelSubject>() ? &subject_of(step, record) : nullptr;
}

// A wait needs a load that passes the caches and steers a branch.
bool may_be_for_a_flag(const ptx::Instruction& instruction) {
    using ptx::Op;
    if (instruction.op == Op::fence || instruction.op == Op::unseen_call) return true;
    const bool may_be_global = instruction.space == ptx::Space::global || instruction.space == ptx::Space::generic;
    return instruction.is_strong && may_be_global &&
           (instruction.op == Op::store || instruction.row->mode == ptx::Mode::replace || !instruction.is_data);
}

StorePlan plan_for(const KernelCode& code, const std::string& symbol) {
    constexpr std::size_t most_instructions = 20000;
    if (!code.program || code.program->code.size() > most_instructions) return {};
    try {
        const auto listing = ptx::list_kernel(*code.outline, symbol);
        return {listing ? std::optional{ptx::plan_checks(*listing)} : std::nullopt};
    } catch (const InputError&) {
        return {};
    }
}

}  // namespace

std::shared_ptr<KernelRecord> record_of(const State& state, const LoggedLaunch& launch) {
    const auto* known = launch.kernel ? state.kernels.known(launch.handle) : nullptr;
    return known ? state.kernels.record_of(launch.handle, *known->device) : nullptr;
}

bool has_footprints(const Step& step, KernelRecord& record) {
    const auto* subject = known_subject(step, record);
    return !subject || (subject->is_own && subject->code->program);
}

// Of the libraries, only those for communication wait for work on other streams.
bool may_use_flags(const Step& step, KernelRecord& record) {
    const auto* subject = known_subject(step, record);
    if (!subject) return true;
    const auto judge = [&] {
        const auto& program = subject->code->program;
        if (!subject->is_own) return Flags{contains_any(record.kernel.symbol, {"nccl", "nvshmem", "symmetric_memory"})};
        return Flags{!program || std::ranges::any_of(program->code, may_be_for_a_flag)};
    };
    return record.of_architecture.get<Flags>(judge).are_used;
}

std::optional<std::vector<Extent>> stored_to(const Step& step, KernelRecord& record, const Arguments& arguments) {
    const auto* subject = known_subject(step, record);
    if (!subject) return std::nullopt;
    const auto& plan =
        record.of_architecture.get<StorePlan>([&] { return plan_for(*subject->code, record.kernel.symbol); }).plan;
    if (!plan) return std::nullopt;
    std::vector<std::uint64_t> values;
    for (const auto& origin : plan->origins) {
        const auto value = origin.variable ? std::optional<std::uint64_t>{0} : arguments.word_at(origin.offset);
        if (!value) return std::nullopt;
        values.push_back(*value);
    }
    return ptx::stored_to(*plan, values,
                          [&](std::uint64_t address) { return step.state.memory.innermost_at(address); });
}

}  // namespace launchcheck
