#include "state/past_launches.h"

#include <algorithm>
#include <memory>
#include <set>
#include <vector>

#include "model/symbol.h"
#include "rules/occupancy.h"
#include "state/pointees.h"

namespace launchcheck {
namespace {

void add_code(PastLaunch& past, KernelRecord& record) {
    past.traits = record.traits().value_or(CodeTraits{});
    if (const auto* known = record.known.load(); known && record.device.multiprocessors) {
        const auto threads = static_cast<std::uint32_t>(past.launch.block.volume());
        const auto fit = occupancy_after_opt_in(known->kernel, record.device, threads, past.launch.granted_shared());
        past.resident_blocks = std::uint64_t{fit.blocks_per_sm} * *record.device.multiprocessors;
    }
    auto& [mutex, source, flow, by_shape, twin_would_help] = record.of_architecture.get<Forebodings>();
    const std::scoped_lock lock{mutex};
    past.source = source;
    past.flow = flow;
    past.twin_would_help = twin_would_help;
    if (const auto found = by_shape.find({past.launch.grid, past.launch.block}); found != by_shape.end())
        past.foreseen = found->second;
}

class Gatherer {
public:
    explicit Gatherer(const State& state) : state_{state}, pointees_{state} {}

    FaultFacts gather(const Standing& standing) {
        FaultFacts facts{.some_were_dropped = standing.some_were_dropped};
        std::set<const Device*> devices;
        std::set<const void*> handles;
        for (const auto& entry : standing.unfinished) {
            devices.insert(device_of(entry));
            // A graph's later replays add nothing.
            if (handles.insert(entry.handle).second || entry.kernel) add(entry, true, facts.unfinished);
        }
        if (devices.size() == 1 && *devices.begin()) facts.device = to_text(**devices.begin());
        for (const auto& entry : standing.finished) {
            if (entry.kernel ? handles.contains(entry.handle) : handles.erase(entry.handle) > 0)
                add(entry, false, facts.finished);
        }
        return facts;
    }

private:
    const Device* device_of(const LoggedLaunch& entry) {
        auto context = state_.contexts.facts(state_.streams.context_of(entry.stream));
        if (context && current_ && context->handle == current_->handle) context = current_;
        return context && context->device ? state_.machine.device_at(*context->device) : nullptr;
    }

    std::shared_ptr<LoadedKernel> kernel_of(const void* handle) {
        if (const auto registration = state_.kernels.find(handle)) return registration->kernel;
        const auto unloaded = state_.kernels.find_unloaded(handle);
        return unloaded ? unloaded->registration.kernel : std::make_shared<LoadedKernel>("");
    }

    PastLaunch described(const LoggedLaunch& entry, LoadedKernel& kernel, const Launch& launch, Arguments arguments,
                         const Trace* trace) {
        PastLaunch past{kernel.symbol.empty() ? "(a kernel with no known name)" : demangled(kernel.symbol), launch,
                        to_text(entry.stream), std::move(arguments)};
        for (const auto& word : past.arguments.words())
            past.pointees.push_back(pointees_.for_launch(word.value, entry.moment, entry.stream));
        past.symbol = kernel.symbol;
        past.moment = entry.moment;
        if (const auto* device = device_of(entry)) add_code(past, *kernel.on(*device));
        past.trace = trace ? trace : kernel.first_launch.load();
        past.trace_is_exact = trace != nullptr;
        return past;
    }

    void add(const LoggedLaunch& entry, bool unfinished, std::vector<PastLaunch>& launches) {
        if (!entry.kernel) return add_nodes(entry, unfinished, launches);
        Arguments arguments{entry.kernel->parameters.value_or(std::vector<Parameter>{}), entry.arguments};
        auto& past = launches.emplace_back(
            described(entry, *kernel_of(entry.handle), entry.launch, std::move(arguments), entry.marking.trace));
        past.is_marked = entry.marking.marker.slot != nullptr;
        if (past.is_marked) past.stream += text(", as its launch {}", entry.marking.marker.ordinal);
    }

    void add_nodes(const LoggedLaunch& replay, bool unfinished, std::vector<PastLaunch>& launches) {
        auto kernels = state_.executables.kernels_of(replay.handle);
        std::erase_if(kernels, [](const GraphKernel& each) { return !each.enabled; });
        const auto stands_elsewhere = [](const GraphKernel& each) {
            return each.origin.marker.slot && *each.origin.marker.slot != each.origin.marker.number;
        };
        const bool by_markers = unfinished && !std::ranges::all_of(kernels, stands_elsewhere);
        for (const auto& kernel : kernels) {
            if (by_markers && stands_elsewhere(kernel)) continue;
            const auto& [loaded, trace, marker, moment] = kernel.origin;
            auto& past = launches.emplace_back(described(replay, *loaded, kernel.launch, kernel.arguments, trace));
            past.is_marked = by_markers && marker.slot;
            if (past.is_marked) past.stream += text(", as launch {} of a stream in its capture", marker.ordinal);
        }
    }

    const State& state_;
    Pointees pointees_;
    const std::optional<ContextFacts> current_ = state_.current_context();  // No hook may have seen it made.
};

}  // namespace

FaultFacts past_launches(const Standing& standing, const State& state) { return Gatherer{state}.gather(standing); }

}  // namespace launchcheck
