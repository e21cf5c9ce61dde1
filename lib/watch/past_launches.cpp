#include "watch/past_launches.h"

#include <algorithm>
#include <memory>
#include <set>
#include <vector>

#include "model/symbol.h"
#include "watch/pointees.h"

namespace launchcheck {
namespace {

class Gatherer {
public:
    explicit Gatherer(Inventory& inventory) : inventory_{inventory}, pointees_{inventory} {}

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
        const auto context = inventory_.contexts().facts(inventory_.streams().context_of(entry.stream));
        return context && context->device ? inventory_.device_at(*context->device) : nullptr;
    }

    std::shared_ptr<KernelState> state_of(const void* handle) {
        if (const auto registration = inventory_.registry().find(handle)) return registration->state;
        const auto unloaded = inventory_.registry().find_unloaded(handle);
        return unloaded ? unloaded->registration.state : std::make_shared<KernelState>("(a kernel with no known name)");
    }

    PastLaunch described(const LoggedLaunch& entry, KernelState& state, const Launch& launch, Arguments arguments,
                         const Trace* trace) {
        PastLaunch past{demangled(state.symbol), launch, to_text(entry.stream), std::move(arguments)};
        for (const auto& word : past.arguments.words())
            past.pointees.push_back(pointees_.for_launch(word.value, entry.moment, entry.stream));
        if (const auto* device = device_of(entry))
            past.traits = code_traits(state, device->compute_capability).value_or(CodeTraits{});
        past.trace = trace ? trace : state.first_launch.load();
        past.trace_is_exact = trace != nullptr;
        return past;
    }

    void add(const LoggedLaunch& entry, bool unfinished, std::vector<PastLaunch>& launches) {
        if (!entry.kernel) return add_nodes(entry, unfinished, launches);
        Arguments arguments{entry.kernel->parameters.value_or(std::vector<Parameter>{}), entry.arguments};
        auto& past = launches.emplace_back(
            described(entry, *state_of(entry.handle), entry.launch, std::move(arguments), entry.marking.trace));
        past.is_marked = entry.marking.marker.slot != nullptr;
        if (past.is_marked) past.stream += text(", as its launch {}", entry.marking.marker.ordinal);
    }

    void add_nodes(const LoggedLaunch& replay, bool unfinished, std::vector<PastLaunch>& launches) {
        auto kernels = inventory_.executables().kernels_of(replay.handle);
        std::erase_if(kernels, [](const GraphKernel& each) { return !each.enabled; });
        const auto stands_elsewhere = [](const GraphKernel& each) {
            return each.origin.marker.slot && *each.origin.marker.slot != each.origin.marker.number;
        };
        const bool by_markers = unfinished && !std::ranges::all_of(kernels, stands_elsewhere);
        for (const auto& kernel : kernels) {
            if (by_markers && stands_elsewhere(kernel)) continue;
            const auto& [state, trace, marker, moment] = kernel.origin;
            auto& past = launches.emplace_back(described(replay, *state, kernel.launch, kernel.arguments, trace));
            past.is_marked = by_markers && marker.slot;
            if (past.is_marked) past.stream += text(", as launch {} of a stream in its capture", marker.ordinal);
        }
    }

    Inventory& inventory_;
    Pointees pointees_;
};

}  // namespace

FaultFacts past_launches(const Standing& standing, Inventory& inventory) {
    return Gatherer{inventory}.gather(standing);
}

}  // namespace launchcheck
